import { CloudFormationClient, DescribeStacksCommand } from '@aws-sdk/client-cloudformation';
import { clientOptions } from './client-options.ts';

const client = new CloudFormationClient(clientOptions);

/** False in a rollback, which reaches a custom resource as one more Update. False too if it cannot be known. */
export async function isUpdatingForward(StackName: string): Promise<boolean> {
  const abortSignal = AbortSignal.timeout(2000);
  const answer = await client.send(new DescribeStacksCommand({ StackName }), { abortSignal }).catch(() => undefined);
  return answer?.Stacks?.[0]?.StackStatus === 'UPDATE_IN_PROGRESS';
}
