// The entry points in Lambda. All share one bundle.
import { injectLambdaContext } from '@aws-lambda-powertools/logger/middleware';
import { type Deployment, deploymentVariable } from '../lib/aws/deployment.ts';
import { createTelemetry } from '../lib/aws/telemetry.ts';
import { removeScratchFolders } from '../lib/helm/scratch.ts';
import { lambdaHost } from '../lib/hosts/lambda/host.ts';
import { initClusters, type InitRequest } from '../lib/hosts/lambda/init-on-deploy.ts';
import type { StepRequest } from '../lib/hosts/lambda/releases/provider.ts';
import { warnUnlessLimitsWork } from '../lib/helm/process.ts';
import { deadLettersHandler } from './dead-letters.ts';
import { initHandler } from './init.ts';
import { reconcileHandler } from './reconcile.ts';
import { releasesHandler } from './releases.ts';
import { watchHandler } from './watch.ts';
import type { Context, SQSEvent } from 'aws-lambda';

// Lambda keeps /tmp when it restarts a process that crashed or timed out.
removeScratchFolders();

const deployment = JSON.parse(process.env[deploymentVariable] ?? '') as Deployment;
const { logger, log, measure } = createTelemetry(deployment.name);
const handler = process.env._HANDLER?.split('.').at(-1);
const host = lambdaHost(deployment, log, handler === 'watch');
if (handler === 'reconcile') void warnUnlessLimitsWork(log);
const withRequestId = injectLambdaContext(logger);

const work = reconcileHandler(host)
  .use(withRequestId)
  // Lambda's own Errors metric does not count these.
  .after(({ response }) => {
    if (response?.batchItemFailures.length) measure({ UnhandledMessages: response.batchItemFailures.length });
  });

export async function reconcile(event: SQSEvent | InitRequest | StepRequest, context: Context): Promise<unknown> {
  if ('initialise' in event) return initClusters(host, event);
  if ('Records' in event) return work(event, context);
  return (await import('../lib/hosts/lambda/releases/worker-step.ts')).takeStep(host, event.releaseStep);
}

// Each metric is billed, so those that nothing would show are left out.
export const watch = watchHandler(host, ({ Releases, Enqueued, SilentClusters, ...always }) =>
  measure({
    ...always,
    ...(deployment.hasDashboard && { Releases, Enqueued }),
    ...(host.isFleet && { SilentClusters }),
  }),
).use(withRequestId);

export const deadLetters = deadLettersHandler(host).use(withRequestId);

export const init = initHandler(host).use(withRequestId);

export const releases = releasesHandler(host).use(withRequestId);
