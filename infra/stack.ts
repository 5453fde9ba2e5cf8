import { type App, CfnOutput, Stack } from 'aws-cdk-lib';
import { clustersFromContext, type Context, plainName, propsFromContext } from './context.ts';
import { Helmq } from './helmq.ts';

/** A stack is named after its first cluster, so that deploying for a second never takes the first's. */
function nameIn({ name, cluster, kubeconfigSecret, clusters }: Context): string {
  const given = name ?? cluster ?? kubeconfigSecret ?? (clusters ? 'fleet' : undefined);
  if (typeof given !== 'string' || given === '') {
    throw new Error(
      'say which cluster: -c cluster=NAME for EKS, -c kubeconfigSecret=NAME for any other, or -c clusters=A,B for several',
    );
  }
  return plainName(given);
}

/** helmq alone in a stack, set up from the app's context. */
export class HelmqStack extends Stack {
  constructor(app: App) {
    const context = app.node.getAllContext() as Context;
    const name = nameIn(context);
    super(app, `helmq-${name.replaceAll('_', '-')}`, { description: `helmq, a Helm controller, for ${name}` });
    const helmq = new Helmq(this, 'Helmq', { name, ...propsFromContext(this, context) });
    for (const [cluster, props] of clustersFromContext(this, context)) helmq.addCluster(cluster, props);
    const { reconcile, watcher, deadLetters } = helmq.functions;
    const outputs = {
      QueueUrl: helmq.workQueue.queueUrl,
      DeadLetterUrl: helmq.deadLetterQueue.queueUrl,
      TopicArn: helmq.topic.topicArn,
      RoleArns: [reconcile, watcher, deadLetters].map(({ role }) => role?.roleArn).join(' '),
      UnreachableClusters: helmq.unreachableClusters,
    };
    for (const [id, value] of Object.entries(outputs)) new CfnOutput(this, id, { value });
  }
}
