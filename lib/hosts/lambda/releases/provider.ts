import { SendMessageCommand } from '@aws-sdk/client-sqs';
import { rootStackVariable, waitsVariable, workerVariable } from '../../../aws/deployment.ts';
import { invoke } from '../../../aws/invoke.ts';
import type { Progress, ReleaseStep } from '../../../declared/steps.ts';
import type { Wait } from '../../../declared/wait.ts';
import type { Log } from '../../../log/log.ts';
import { sqsClientFor } from '../../../queue/queues.ts';
import { parseSettings, type Settings } from '../../../settings/settings.ts';
import type { LambdaHost } from '../host.ts';

/** From the Releases function to a worker. */
export interface StepRequest {
  releaseStep: ReleaseStep;
}

/** What the Releases function works with. */
export interface Provider {
  log: Log;
  settings: Settings;
  /** A nested stack may be rolled back after it has completed, so only the outermost one tells what went through. */
  rootStack: string;
  ask(step: ReleaseStep, signal: AbortSignal): Promise<Progress>;
  send(wait: Wait, delayMs: number): Promise<void>;
}

export function providerFor({ log, deployment }: LambdaHost): Provider {
  const {
    [workerVariable]: worker = '',
    [waitsVariable]: QueueUrl = '',
    [rootStackVariable]: rootStack = '',
  } = process.env;
  const sqs = sqsClientFor(new URL(QueueUrl).origin);
  return {
    ...{ log, rootStack, settings: parseSettings(deployment.options) },
    ask: (releaseStep, signal) => invoke(worker, { releaseStep } satisfies StepRequest, signal),
    async send(wait, delayMs) {
      const message = { QueueUrl, MessageBody: JSON.stringify(wait), DelaySeconds: Math.ceil(delayMs / 1000) };
      await sqs.send(new SendMessageCommand(message));
    },
  };
}
