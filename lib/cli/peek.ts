import type { Command } from 'commander';
import { messageOf } from '../failures/failure.ts';
import { browse } from '../queue/browse.ts';
import type { Message } from '../queue/messages.ts';
import { connectQueues } from '../queue/queues.ts';
import { readHeartbeat } from '../records/heartbeat.ts';
import { shortName } from '../release/key.ts';
import { shortened } from '../util/text.ts';
import { listRecords, openCluster } from './cluster.ts';
import type { GlobalOptions } from './options.ts';
import { isStructured, type OutputOptions, printStructured, remark } from './output.ts';
import { age, type Column, printTable } from './table.ts';

interface MessageView {
  /** `undelivered` is work that the queue's own redrive policy moved. */
  type: 'dead-letter' | 'undelivered' | 'garbled' | 'outage';
  cluster: string | null;
  resource: string | null;
  namespace: string | null;
  name: string | null;
  reason: string;
  at: string | null;
  /** Of a garbled message. */
  body: string | null;
}

const columns: Column<MessageView>[] = [
  { title: 'TYPE', text: ({ type }) => type },
  { title: 'CLUSTER', text: ({ cluster }) => cluster },
  { title: 'RESOURCE', text: ({ resource }) => resource, wide: true },
  {
    title: 'RELEASE',
    text: ({ namespace, name }) => name && shortName({ type: '', namespace: namespace ?? '', name }),
  },
  { title: 'AGE', text: ({ at }) => age(at) },
  { title: 'REASON', text: ({ reason, body }) => (body === null ? reason : `${reason}: ${shortened(body, 200)}`) },
];

function messageView(message: Message): MessageView {
  const { type: resource = null, namespace, name = null } = 'key' in message ? message.key : {};
  const about = { cluster: message.cluster ?? null, resource, namespace: namespace || null, name };
  if (message.type === 'work' || message.type === 'init') {
    return { type: 'undelivered', ...about, reason: 'no worker finished this message', at: null, body: null };
  }
  const { type, reason, time } = message;
  return { type, ...about, reason, at: time, body: type === 'garbled' ? message.body : null };
}

/** `helmq dlq peek`. It leaves every message in the queue. */
export async function peek(command: Command): Promise<void> {
  const options = command.optsWithGlobals<GlobalOptions & OutputOptions & { allNamespaces?: boolean }>();
  const { output, headers } = options;
  const cluster = openCluster(command);
  const heartbeat = await readHeartbeat(cluster.records);
  if (!heartbeat) {
    // For its error, where `helmq init` has not run.
    await listRecords(cluster);
    throw new Error('no watcher has run on this cluster, so nothing says where the queues are');
  }
  const queues = connectQueues(heartbeat.queues);
  const all: MessageView[] = [];
  try {
    await browse(queues.deadLetters, (message) => {
      all.push(messageView(message));
      return 'keep';
    });
  } catch (error) {
    const advice = 'helmq dlq list needs only the cluster';
    throw new Error(`cannot read ${queues.deadLetters.url}: ${messageOf(error)} (${advice})`, { cause: error });
  } finally {
    queues.close();
  }
  const scope = options.allNamespaces ? undefined : options.namespace;
  const items = all
    .filter(({ namespace }) => !scope || (namespace ?? scope) === scope)
    .sort((a, b) => (a.at ?? '').localeCompare(b.at ?? ''));
  const shown = columns.filter(({ title }) => title !== 'CLUSTER' || items.some(({ cluster }) => cluster));
  if (isStructured(output)) await printStructured({ items }, output);
  else if (items.length > 0) printTable(items, shown, { wide: output === 'wide', headers });
  else remark('No messages found in the dead-letter queue.');
}
