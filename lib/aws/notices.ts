import { PublishCommand, type PublishInput, SNSClient } from '@aws-sdk/client-sns';
import { formatKey } from '../release/key.ts';
import { detailsOf, headlineOf, isAboutCluster, type Notice } from '../release/notice.ts';
import { shortened } from '../util/text.ts';
import { clientOptions } from './client-options.ts';
import type { Deployment } from './deployment.ts';

const formatVersion = '1';
const maxSubjectLength = 99;

/** By region, since a topic can be reached only in its own. */
const clients = new Map<string | undefined, SNSClient>();

/** The subject and the text are for a person, and the attributes for filter policies and programs. */
export function formatNotice(notice: Notice, deployment: string): PublishInput {
  const { event, cluster, key, kind, message, failure } = notice;
  const headline = headlineOf(notice, deployment);
  const release = isAboutCluster(notice) ? undefined : formatKey(key);
  const attributes = { formatVersion, event, deployment, cluster, release, kind, namespace: key.namespace };
  return {
    Subject: shortened(`helmq: ${headline}`, maxSubjectLength),
    Message: [`${headline}.`, '', message, '', ...detailsOf(notice, deployment)].join('\n'),
    MessageAttributes: Object.fromEntries(
      Object.entries({ ...attributes, failure: failure?.kind })
        // SNS refuses an empty attribute.
        .filter(([, value]) => value)
        .map(([name, StringValue]) => [name, { DataType: 'String', StringValue }]),
    ),
  };
}

export async function publishNotice(
  notice: Notice,
  { name, topicArn }: Pick<Deployment, 'name' | 'topicArn'>,
  abortSignal?: AbortSignal,
): Promise<void> {
  const region = topicArn.split(':')[3];
  const client = clients.get(region) ?? new SNSClient({ ...clientOptions, region });
  clients.set(region, client);
  await client.send(new PublishCommand({ ...formatNotice(notice, name), TopicArn: topicArn }), { abortSignal });
}
