import middy, { type MiddyfiedHandler } from '@middy/core';
import type { CloudFormationCustomResourceEvent } from 'aws-lambda';
import { answerCloudFormation, replyTo } from '../lib/aws/custom-resource.ts';
import { workerVariable } from '../lib/aws/deployment.ts';
import { withinInvocation } from '../lib/hosts/invocation.ts';
import type { LambdaHost } from '../lib/hosts/lambda/host.ts';
import { initOnDeploy, type InitReport, type InitRequest } from '../lib/hosts/lambda/init-on-deploy.ts';

// The watcher makes up for what is missed, so an update need not wait long.
const briefMs = 40_000;

/** It runs outside any VPC, so that it can always answer CloudFormation, and reaches the clusters through a worker. */
export function initHandler(host: LambdaHost): MiddyfiedHandler<CloudFormationCustomResourceEvent, void> {
  const ask = async (request: InitRequest, signal: AbortSignal): Promise<InitReport> =>
    (await import('../lib/aws/invoke.ts')).invoke(process.env[workerVariable] ?? '', request, signal);

  return middy<CloudFormationCustomResourceEvent, void>({ timeoutEarlyInMillis: 0 }).handler(async (event, context) => {
    // Destroying the stack leaves the clusters as they are, and works when they have gone.
    if (event.RequestType === 'Delete') return answerCloudFormation(replyTo(event));
    const mayFail = await mustReachACluster(event, host.isFleet);
    const { fault, reachedAny } = await withinInvocation(host, context, (signal) =>
      initOnDeploy(ask, host.log, mayFail ? signal : AbortSignal.any([signal, AbortSignal.timeout(briefMs)])),
    );
    const failure = fault && mayFail && !reachedAny ? `helmq init failed: ${fault}` : undefined;
    return answerCloudFormation(replyTo(event), failure, failure ? {} : { Unreachable: fault ?? 'none' });
  });
}

/** A rollback must never fail, or the stack is stuck. So only a step that would deploy a dead helmq may. */
async function mustReachACluster(event: CloudFormationCustomResourceEvent, isFleet: boolean): Promise<boolean> {
  // A fleet's clusters may be waiting for access entries that name the stack's roles.
  if (event.RequestType !== 'Update') return !isFleet;
  const [before, after] = [event.OldResourceProperties.Network, event.ResourceProperties.Network] as unknown[];
  if (before === undefined || before === after) return false;
  return (await import('../lib/aws/stacks.ts')).isUpdatingForward(event.StackId);
}
