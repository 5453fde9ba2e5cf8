import middy, { type MiddyfiedHandler } from '@middy/core';
import type { CloudFormationCustomResourceEvent } from 'aws-lambda';
import { answerCloudFormation } from '../lib/aws/custom-resource.ts';
import type { Log } from '../lib/log/log.ts';
import { initOnDeploy } from '../lib/hosts/lambda/init-on-deploy.ts';
import { type Host, withinInvocation } from '../lib/hosts/invocation.ts';

export function initHandler(host: Host, log: Log): MiddyfiedHandler<CloudFormationCustomResourceEvent, void> {
  return middy<CloudFormationCustomResourceEvent, void>({ timeoutEarlyInMillis: 0 }).handler(async (event, context) => {
    // Destroying the stack leaves the cluster as it is, and works when the cluster has gone.
    if (event.RequestType === 'Delete') return answerCloudFormation(event);
    const fault = await withinInvocation(host, context, (signal) => initOnDeploy(host, log, signal));
    return answerCloudFormation(event, fault);
  });
}
