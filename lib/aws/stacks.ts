import {
  CloudFormationClient,
  DescribeStacksCommand,
  paginateDescribeStackEvents,
} from '@aws-sdk/client-cloudformation';
import { clientOptions } from './client-options.ts';

const client = new CloudFormationClient(clientOptions);

/** False in a rollback, which reaches a custom resource as one more Update. False too if it cannot be known. */
export async function isUpdatingForward(StackName: string): Promise<boolean> {
  const abortSignal = AbortSignal.timeout(2000);
  const answer = await client.send(new DescribeStacksCommand({ StackName }), { abortSignal }).catch(() => undefined);
  return answer?.Stacks?.[0]?.StackStatus === 'UPDATE_IN_PROGRESS';
}

export interface StackStanding {
  status: string;
  /** When a deployment last got past the point where it could be rolled back. */
  completedAt?: string;
}

const completions = ['CREATE_COMPLETE', 'UPDATE_COMPLETE_CLEANUP_IN_PROGRESS', 'UPDATE_COMPLETE'];

/** From the stack's own events, which come newest first. */
export async function standingOf(StackName: string, abortSignal: AbortSignal): Promise<StackStanding> {
  let status = '';
  for await (const { StackEvents = [] } of paginateDescribeStackEvents({ client }, { StackName }, { abortSignal })) {
    for (const { StackId, PhysicalResourceId, ResourceStatus = '', Timestamp } of StackEvents) {
      if (PhysicalResourceId !== StackId) continue;
      status ||= ResourceStatus;
      if (completions.includes(ResourceStatus)) return { status, completedAt: Timestamp?.toISOString() };
    }
  }
  return { status };
}
