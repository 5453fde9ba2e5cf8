// The entry points in Lambda. All four share one bundle.
import { injectLambdaContext } from '@aws-lambda-powertools/logger/middleware';
import { type Deployment, deploymentVariable } from '../lib/aws/deployment.ts';
import { createTelemetry } from '../lib/aws/telemetry.ts';
import { removeScratchFolders } from '../lib/helm/scratch.ts';
import { lambdaHost } from '../lib/hosts/lambda/host.ts';
import { lambdaReceivers } from '../lib/hosts/lambda/receivers.ts';
import { deadLettersHandler } from './dead-letters.ts';
import { initHandler } from './init.ts';
import { reconcileHandler } from './reconcile.ts';
import { watchHandler } from './watch.ts';

// Lambda keeps /tmp when it restarts a process that crashed or timed out.
removeScratchFolders();

const deployment = JSON.parse(process.env[deploymentVariable] ?? '') as Deployment;
const { logger, log, measure } = createTelemetry(deployment.name);
const host = lambdaHost(deployment, log);
const withRequestId = injectLambdaContext(logger);

export const reconcile = reconcileHandler(host)
  .use(withRequestId)
  // Lambda's own Errors metric does not count these.
  .after(({ response }) => {
    if (response?.batchItemFailures.length) measure({ UnhandledMessages: response.batchItemFailures.length });
  });

export const watch = watchHandler(host, lambdaReceivers(deployment), ({ releases, failing, enqueued }) =>
  measure({ WatcherHeartbeats: 1, Releases: releases, FailingReleases: failing, Enqueued: enqueued }),
).use(withRequestId);

export const deadLetters = deadLettersHandler(host).use(withRequestId);

export const init = initHandler(host, log).use(withRequestId);
