import middy, { type MiddyfiedHandler } from '@middy/core';
import type { CloudFormationCustomResourceEvent, SQSEvent } from 'aws-lambda';
import { withinInvocation } from '../lib/hosts/invocation.ts';
import type { LambdaHost } from '../lib/hosts/lambda/host.ts';
import type { Provider } from '../lib/hosts/lambda/releases/provider.ts';

type ReleasesEvent = CloudFormationCustomResourceEvent | SQSEvent;

/** Serves the releases that are declared in CDK. Like Init it runs outside any VPC, and reaches clusters through a worker. */
export function releasesHandler(host: LambdaHost): MiddyfiedHandler<ReleasesEvent, void> {
  let provider: Provider | undefined;
  return middy<ReleasesEvent, void>({ timeoutEarlyInMillis: 0 }).handler((event, context) =>
    withinInvocation(host, context, async (signal) => {
      provider ??= (await import('../lib/hosts/lambda/releases/provider.ts')).providerFor(host);
      if ('RequestType' in event) {
        return (await import('../lib/hosts/lambda/releases/requests.ts')).handleRequest(provider, event, signal);
      }
      const { handleWait } = await import('../lib/hosts/lambda/releases/waits.ts');
      for (const { body } of event.Records) await handleWait(provider, body, signal);
    }),
  );
}
