import type { OutgoingNotice } from '../records/outgoing.ts';
import { shortName } from '../release/key.ts';
import { detailsOf, headlineOf, isAboutCluster, type Notice, placeOf, stateOf } from '../release/notice.ts';
import type { JsonObject } from '../util/json.ts';
import { plainText, shortened } from '../util/text.ts';

const namesInText = 20;
const releasesInBody = 500;
// Slack splits a text of more than 4,000 characters into several messages.
const maxMessageLength = 1500;
const maxNamesLength = 1500;

/** What is posted to a URL for the notices of one group. */
export function noticeBody(batch: OutgoingNotice[], deployment: string): JsonObject {
  // A worker that died after storing a notice leaves it to be stored again.
  const notices = [...new Map(batch.map(({ release, notice }) => [release, notice])).values()];
  const [first] = notices as [Notice];
  const releases = notices.filter((notice) => !isAboutCluster(notice));
  return {
    text: asSlackText(textOf(notices, deployment)),
    mrkdwn: false,
    unfurl_links: false,
    formatVersion: 1,
    event: first.event,
    deployment,
    ...(first.cluster !== undefined && { cluster: first.cluster }),
    message: shortened(first.message, maxMessageLength),
    failure: first.failure ? { kind: first.failure.kind, step: first.failure.step } : null,
    count: releases.length,
    releases: releases
      .slice(0, releasesInBody)
      .map(({ key, kind }) => ({ resource: key.type, kind, namespace: key.namespace || null, name: key.name })),
  };
}

function textOf(notices: Notice[], deployment: string): string {
  const [first] = notices as [Notice];
  const message = shortened(first.message, maxMessageLength);
  if (notices.length === 1)
    return [`${headlineOf(first, deployment)}.`, message, ...detailsOf(first, deployment)].join('\n');

  const names = notices.map(({ kind, key }) => `${kind} ${shortName(key)}`);
  const more = names.length > namesInText ? `, and ${names.length - namesInText} more` : '';
  const list = shortened(names.slice(0, namesInText).join(', '), maxNamesLength) + more;
  const headline = `${notices.length} releases ${stateOf(first, 'many')}${placeOf(first, deployment)}`;
  if (first.event === 'recovered' || first.event === 'healthy') {
    return `${headline}: ${list}.\nDeployment: ${deployment}`;
  }
  const cause = `The first, ${names[0]}: ${message}`;
  return [`${headline} of one cause: ${list}.`, cause, ...detailsOf(first, deployment)].join('\n');
}

/** Slack reads `<...>` as a mention or a link. Chats that take Slack's format also act on a bare `@channel`. */
function asSlackText(text: string): string {
  return plainText(text)
    .replaceAll('&', '&amp;')
    .replaceAll('<', '&lt;')
    .replaceAll('>', '&gt;')
    .replace(/@(?=channel|here|everyone|all|group)/gi, '@\u200b');
}
