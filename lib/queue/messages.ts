import * as z from 'zod';
import { digestOf } from '../util/json.ts';
import { formatKey, parseKey, type ReleaseKey } from '../release/key.ts';

const formatVersion = 1;

/** Asks for a pass over one release. It carries no payload, so duplicates and disorder are harmless. */
export interface WorkMessage {
  key: ReleaseKey;
  /** On a delayed message, the record's `dueAt` when it was sent. It is dropped if that has changed. */
  dueAt?: string;
  /** A worker that could not unlock the release has ended. This is its name in the lock. */
  endedHolder?: string;
  /** Why the watcher sent it, where the worker cannot tell from the record. It is dropped if `record` is not the record's version. */
  objects?: { record: string; need: 'health' | 'drift'; isChanged: boolean };
  /** The source to poll, as this release would. */
  poll?: string;
}

export interface DeadLetter {
  key: ReleaseKey;
  /** Of the inputs that failed. */
  digest: string;
  reason: string;
  time: string;
}

/** What a worker puts in the dead-letter queue in place of a message that it cannot read. */
export interface GarbledLetter {
  body: string;
  reason: string;
  time: string;
}

/** Stands in the dead-letter queue while a cluster cannot be reached, since the cluster itself can store nothing. */
export interface Outage {
  reason: string;
  time: string;
  /** The IDs of the receivers that have been told. */
  told: string[];
}

/** One with no `cluster` is for the first cluster of its helmq. */
export type Message = { cluster?: string } & (
  | ({ type: 'work' } & WorkMessage)
  | ({ type: 'dead-letter' } & DeadLetter)
  | ({ type: 'garbled' } & GarbledLetter)
  | ({ type: 'outage' } & Outage)
  // Asks for `helmq init`, which only a worker has the rights for.
  | { type: 'init' }
);

const key = z
  .string()
  .transform(parseKey)
  .pipe(z.custom<ReleaseKey>((parsed) => parsed !== undefined));
const cluster = z.string().optional();
const note = { cluster, reason: z.string(), time: z.string() };
const messageSchema = z.discriminatedUnion('type', [
  z.object({
    type: z.literal('work'),
    cluster,
    key,
    dueAt: z.string().optional(),
    endedHolder: z.string().optional(),
    objects: z.object({ record: z.string(), need: z.enum(['health', 'drift']), isChanged: z.boolean() }).optional(),
    poll: z
      .string()
      .regex(/^[0-9a-f]+$/)
      .optional(),
  }),
  z.object({ type: z.literal('dead-letter'), key, digest: z.string(), ...note }),
  z.object({ type: z.literal('garbled'), body: z.string(), ...note }),
  z.object({ type: z.literal('outage'), told: z.array(z.string()), ...note }),
  z.object({ type: z.literal('init'), cluster }),
]);

/** Work takes turns by cluster in a fleet, and otherwise by namespace. Resources that have none are one group. */
export function groupOf(message: Message, isFleet = false): string | undefined {
  return message.type === 'work' ? digestOf(isFleet ? (message.cluster ?? '') : message.key.namespace) : undefined;
}

/** Plain ASCII, because SQS refuses some characters. */
export function formatMessage(message: Message): string {
  const json = JSON.stringify({
    v: formatVersion,
    ...message,
    ...('key' in message && { key: formatKey(message.key) }),
  });
  return json.replace(/[^ -~]/g, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

/** Never throws: what cannot be read comes back as garbled. */
export function parseMessage(body: string, time: string): Message {
  const garbled = (reason: string): Message => ({ type: 'garbled', body, reason, time });
  let json: unknown;
  try {
    json = JSON.parse(body);
  } catch {
    return garbled('the message is not JSON');
  }
  if (!z.object({ v: z.literal(formatVersion) }).safeParse(json).success) {
    return garbled(`the message is not in helmq's format version ${formatVersion}`);
  }
  const { data, error } = messageSchema.safeParse(json);
  return data ?? garbled(`the message has no valid "${String(error.issues[0]?.path[0])}"`);
}
