import type { Command } from 'commander';
import { messageOf } from '../failures/failure.ts';
import { matchesName, parseReleaseName } from '../inspect/release-name.ts';
import { KubeClient } from '../kube/client.ts';
import { connectionFromKubeconfig } from '../kube/connection.ts';
import { hasCode, ignoring } from '../kube/error.ts';
import { type Heartbeat, isAlive, readHeartbeat } from '../records/heartbeat.ts';
import { publishedIn } from '../records/published.ts';
import type { ReleaseRecord } from '../records/record.ts';
import { RecordStore } from '../records/store.ts';
import { parseKey, type ReleaseKey } from '../release/key.ts';
import type { Settings } from '../settings/settings.ts';
import { type GlobalOptions, settingsOf } from './options.ts';
import { credentialsRefused } from './fleet/answers.ts';
import { NotFound } from './fleet/missing.ts';
import { remarkOn } from './output.ts';
import { readPauses } from '../records/pauses.ts';
import type { Pause } from '../release/orders.ts';

export interface Cluster {
  /** Its context's name, with `--contexts` or `--all-contexts`. */
  name?: string;
  /** With those flags, aborted once the cluster has been silent for too long. */
  gaveUp?: AbortSignal;
  kube: KubeClient;
  /** From the command's flags. */
  settings: Settings;
  records: RecordStore;
  /** `-n`, or else the context's, or else `default`. */
  namespace: string;
}

/** The cluster that a command's flags name, or one `context` of several. It sends no request, so it needs no `helmq init`. */
export function openCluster(command: Command, context?: string): Cluster {
  const options = command.optsWithGlobals<GlobalOptions>();
  const settings = settingsOf(command);
  const kube = KubeClient.connect(connectionFromKubeconfig({ ...options, context: context ?? options.context }));
  const namespace = options.namespace || kube.connection.namespace || 'default';
  return { name: context, kube, settings, records: new RecordStore(kube, settings.systemNamespace), namespace };
}

/** Undefined if no watcher has ever run, or if the user may not read it. */
export function heartbeatOf({ records }: Cluster): Promise<Heartbeat | undefined> {
  return readHeartbeat(records).catch(ignoring(403));
}

/** Those of namespaces and of the cluster. Undefined if the user may not read them. */
export function pausesOf({ records }: Cluster): Promise<Pause[] | undefined> {
  return readPauses(records).catch(ignoring(403));
}

/** The settings that the running helmq has, except where the command's own flags give others. */
export async function runningSettings(cluster: Cluster, command: Command): Promise<Settings> {
  const { settings } = cluster;
  const running = (await heartbeatOf(cluster))?.settings;
  const flags = command.optsWithGlobals();
  const given = Object.entries(settings).filter(([name]) => flags[name] !== undefined);
  const watchNamespace = settings.watchNamespace ?? running?.watchNamespace;
  // Its `watches` is a path on another machine.
  return { ...settings, ...running, ...Object.fromEntries(given), watches: settings.watches, watchNamespace };
}

/** Records say what was last true, and a request waits, for as long as no watcher runs. */
export async function warnUnlessRunning({ name, records }: Cluster): Promise<void> {
  try {
    const isRunning = await readHeartbeat(records).then((heartbeat) => isAlive(heartbeat, Date.now()), ignoring(403));
    if (isRunning === false) remarkOn(name, 'warning', 'helmq is not running on this cluster: see helmq doctor');
  } catch (error) {
    if (name === undefined) throw error;
    // What the cluster has answered or done so far still stands.
    remarkOn(name, 'warning', `cannot tell whether helmq is running: ${messageOf(error)}`);
  }
}

/** For `.catch()` on a list of records. */
export function explainNoRecords(error: unknown): never {
  if (hasCode(error, 404)) throw new Error('this cluster has no ReleaseRecord CRD: run helmq init first');
  if (hasCode(error, 401)) throw new Error(credentialsRefused);
  throw error;
}

/** The records of one namespace's resources or of all, by namespace and name. A resource without one is in each. */
export async function listRecords({ name, records }: Cluster, namespace?: string): Promise<ReleaseRecord[]> {
  const leaveOut = ({ message }: Error): void => {
    remarkOn(name, 'error', `left out a release: ${message}`);
    process.exitCode ||= 1;
  };
  const all = await records.list(leaveOut).catch(explainNoRecords);
  return all
    .filter(({ record }) => !namespace || isIn(record.key, namespace))
    .sort((a, b) => compareKeys(a.record.key, b.record.key));
}

/** The keys of the releases that NAME or KIND/NAME could mean, in any namespace. */
export async function keysNamed({ kube, records }: Cluster, text: string): Promise<ReleaseKey[]> {
  const wanted = parseReleaseName(text);
  const all = await kube.list(records.addressOf(), { metadataOnly: true }).catch(explainNoRecords);
  const keys = all.flatMap(({ metadata }) => parseKey(publishedIn(metadata)?.key ?? '') ?? []);
  const named = keys.filter(({ name }) => name === wanted.name).sort(compareKeys);
  if (!wanted.kind) return named;
  const found = await Promise.all(named.map((key) => records.get(key)));
  return named.filter((key, index) => matchesName(wanted, key, found[index]?.record.state.resource?.kind));
}

/** The one key of those that is in the namespace, if any is. */
export function onlyKeyIn(namespace: string, keys: ReleaseKey[]): ReleaseKey | undefined {
  const here = keys.filter((key) => isIn(key, namespace));
  if (here.length <= 1) return here[0];
  const choices = here.map(({ type, name }) => `${type}/${name}`).join(' or ');
  throw new Error(`${here.length} releases in namespace ${namespace} have that name: say ${choices}`);
}

/** The record of the release that NAME or KIND/NAME means in the cluster's namespace. */
export async function findRecord(cluster: Cluster, text: string): Promise<ReleaseRecord> {
  const keys = await keysNamed(cluster, text);
  const key = onlyKeyIn(cluster.namespace, keys);
  const found = key && (await cluster.records.get(key));
  if (found) return found;
  const elsewhere = [...new Set(keys.map(({ namespace }) => `-n ${namespace}`))].slice(0, 5);
  const advice =
    elsewhere.length > 0
      ? `try ${elsewhere.join(' or ')}`
      : 'helmq list -A shows those that it has, and helmq doctor whether it is running';
  throw new NotFound(`helmq has no release "${text}" in namespace ${cluster.namespace}: ${advice}`);
}

function isIn(key: ReleaseKey, namespace: string): boolean {
  return key.namespace === namespace || key.namespace === '';
}

function compareKeys(a: ReleaseKey, b: ReleaseKey): number {
  return a.namespace.localeCompare(b.namespace) || a.name.localeCompare(b.name) || a.type.localeCompare(b.type);
}
