import { Duration, RemovalPolicy, Stack } from 'aws-cdk-lib';
import { PolicyStatement, ServicePrincipal } from 'aws-cdk-lib/aws-iam';
import { Key } from 'aws-cdk-lib/aws-kms';
import { Topic } from 'aws-cdk-lib/aws-sns';
import { EmailSubscription } from 'aws-cdk-lib/aws-sns-subscriptions';
import type { Construct } from 'constructs';
import type { HelmqFunction } from './function.ts';
import type { Plan } from './plan.ts';

const usingTheKey = ['kms:GenerateDataKey', 'kms:Decrypt'];

export interface Notices {
  topic: Topic;
  /** Lets a function tell the topic and every other receiver. */
  allowTelling(teller: HelmqFunction): void;
}

/** The stack's topic. Alarms cannot publish under SNS's own key, so it gets one of its own. */
export function addTopic(scope: Construct, { encryptTopic, email, notifySecret, notifyTopics }: Plan): Notices {
  const key = encryptTopic
    ? new Key(scope, 'TopicKey', {
        description: 'helmq: encrypts its notices',
        enableKeyRotation: true,
        // SNS keeps no message, so nothing is lost with the key.
        removalPolicy: RemovalPolicy.DESTROY,
        pendingWindow: Duration.days(7),
      })
    : undefined;
  const topic = new Topic(scope, 'Topic', { enforceSSL: true, masterKey: key });
  if (email) topic.addSubscription(new EmailSubscription(email));
  const forAlarms = (actions: string[], resource: string): PolicyStatement =>
    new PolicyStatement({
      principals: [new ServicePrincipal('cloudwatch.amazonaws.com')],
      actions,
      resources: [resource],
      conditions: { StringEquals: { 'aws:SourceAccount': Stack.of(scope).account } },
    });
  // The policy that requires TLS replaces the topic's default one, which let alarms publish.
  topic.addToResourcePolicy(forAlarms(['sns:Publish'], topic.topicArn));
  key?.addToResourcePolicy(forAlarms(['kms:GenerateDataKey*', 'kms:Decrypt'], '*'));
  return {
    topic,
    allowTelling(teller) {
      teller.allow(['sns:Publish'], ...[topic, ...notifyTopics].map(({ topicArn }) => topicArn));
      if (key) teller.allow(usingTheKey, key.keyArn);
      if (notifySecret) teller.allowReading(notifySecret);
    },
  };
}
