import { PublishCommand, type PublishInput, SNSClient } from '@aws-sdk/client-sns';
import { formatKey, shortName } from '../release/key.ts';
import type { Notice } from '../release/notice.ts';
import { shortened } from '../util/text.ts';
import { clientOptions } from './client-options.ts';
import type { Deployment } from './deployment.ts';

const formatVersion = '1';
const maxSubjectLength = 99;
const headlines = {
  failing: 'is failing',
  recovered: 'has recovered',
  unhealthy: 'is unhealthy',
  healthy: 'is healthy again',
};

const client = new SNSClient(clientOptions);

/** The subject and the text are for a person, and the attributes for filter policies and programs. */
export function formatNotice({ event, key, kind, message, failure }: Notice, deployment: string): PublishInput {
  const state = event === 'failing' && failure?.kind === 'Blocked' ? 'is blocked' : headlines[event];
  const headline = `${kind} ${shortName(key)} ${state}`;
  const explain = ['helmq explain', key.name, ...(key.namespace ? ['-n', key.namespace] : [])].join(' ');
  const details = failure ? [`Failure: ${failure.kind}, at the ${failure.step} step, since ${failure.firstAt}`] : [];
  const attributes = { formatVersion, event, deployment, release: formatKey(key), kind, namespace: key.namespace };
  return {
    Subject: shortened(`helmq: ${headline}`, maxSubjectLength),
    Message: [`${headline}.`, '', message, '', ...details, `Deployment: ${deployment}`, `More: ${explain}`].join('\n'),
    MessageAttributes: Object.fromEntries(
      Object.entries({ ...attributes, failure: failure?.kind })
        // SNS refuses an empty attribute.
        .filter(([, value]) => value)
        .map(([name, StringValue]) => [name, { DataType: 'String', StringValue }]),
    ),
  };
}

export async function publishNotice(notice: Notice, { name, topicArn }: Deployment): Promise<void> {
  await client.send(new PublishCommand({ ...formatNotice(notice, name), TopicArn: topicArn }));
}
