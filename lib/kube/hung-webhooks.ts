import { ReleaseError } from '../failures/failure.ts';
import type { ResourceType } from '../release/object.ts';
import type { KubeClient } from './client.ts';
import { webhookTypes } from './types.ts';

interface Webhook {
  name: string;
  timeoutSeconds?: number;
  rules?: { apiGroups?: string[]; resources?: string[] }[];
}

// The server's words, and helmq's own, when several webhooks in a row have used up the time for a request.
const timedOut =
  /Timeout: request did not complete|the server was unable to return a response in the time|no answer for \d+s/;
const maxNamed = 5;

/** The server names a webhook that times out, unless it is set to be ignored. Then the suspects are named here. */
export async function withSuspectWebhooks(kube: KubeClient, error: ReleaseError): Promise<ReleaseError> {
  const { kind, message, object } = error;
  if (!object || !timedOut.test(message)) return error;
  const names = await suspectsFor(kube, object.apiVersion, object.kind).catch(() => []);
  if (names.length === 0) return error;
  return new ReleaseError(kind, `${message}; a webhook on its kind may be hung: ${names.join(', ')}`, error);
}

/** Those that are given the most time come first. */
async function suspectsFor(kube: KubeClient, apiVersion: string, kind: string): Promise<string[]> {
  const type = await kube.typeOf(apiVersion, kind);
  const lists = await Promise.all(webhookTypes.map((each) => kube.list<{ webhooks?: Webhook[] }>({ type: each })));
  const suspects = lists
    .flat()
    .flatMap(({ webhooks = [] }) => webhooks)
    .filter((webhook) => type && covers(webhook, type))
    .sort((a, b) => (b.timeoutSeconds ?? 0) - (a.timeoutSeconds ?? 0));
  return [...new Set(suspects.map(({ name }) => name))].slice(0, maxNamed);
}

function covers({ rules = [] }: Webhook, { group, plural }: ResourceType): boolean {
  return rules.some(
    ({ apiGroups = [], resources = [] }) =>
      apiGroups.some((each) => each === '*' || each === group) &&
      resources.some((each) => ['*', '*/*', plural].includes(each)),
  );
}
