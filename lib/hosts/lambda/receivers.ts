import { addressesIn, brokenReceiver, noticeReceivers, type Receiver, topicReceiver } from '../../alerts/receivers.ts';
import type { Deployment } from '../../aws/deployment.ts';
import { messageOf } from '../../failures/failure.ts';
import { unlessAborted } from '../../sources/flights.ts';
import { isJsonObject } from '../../util/json.ts';
import { reusedFor } from '../../util/reuse.ts';

// How long a warm sandbox goes on with URLs that have been replaced.
const recheckMs = 5 * 60_000;
// The other receivers wait for the secret no longer than this.
const readMs = 8000;

export function ownTopic({ name, topicArn }: Deployment): Receiver {
  return topicReceiver(topicArn, "the stack's topic", name);
}

/** Gives the receivers of stored notices. A secret that cannot be used stands among them, so that notices wait for it. */
export function lambdaReceivers(deployment: Deployment): () => Promise<Receiver[]> {
  const { name, notify } = deployment;
  const others = (notify?.topicArns ?? []).map((arn) => topicReceiver(arn, `topic ${arn.split(':').at(-1)}`, name));
  const fixed = notify ? [ownTopic(deployment), ...others] : [];
  const secret = notify?.secret;
  if (!secret) return () => Promise.resolve(fixed);

  const read = reusedFor(recheckMs, async () => {
    const { secretText } = await import('../../aws/secrets-manager.ts');
    const addresses = addressesInSecret(await unlessAborted(secretText(secret), AbortSignal.timeout(readMs)));
    if (addresses.length === 0) throw new Error('it holds no URL');
    return noticeReceivers(addresses, name);
  });
  let last: Receiver[] | undefined;
  return async () => {
    try {
      return [...fixed, ...(last = await read())];
    } catch (error) {
      return [...fixed, ...(last ?? []), brokenReceiver(`the secret ${secret}`, messageOf(error))];
    }
  };
}

/** The console stores keys and values as JSON. */
export function addressesInSecret(text: string): string[] {
  try {
    const json: unknown = JSON.parse(text);
    const values = isJsonObject(json) ? Object.values(json) : [json];
    return values.flat().flatMap((value) => addressesIn(typeof value === 'string' ? value : JSON.stringify(value)));
  } catch {
    return addressesIn(text);
  }
}
