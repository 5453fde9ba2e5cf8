import type { Command } from 'commander';
import { type Cluster, openCluster } from '../cluster.ts';
import { contextsOf } from '../fleet-options.ts';
import { type Answer, faultOf } from './answers.ts';
import { defaultClusterTimeoutMs, type FleetFlags } from './flags.ts';
import { trackLeftovers } from './leftovers.ts';
import { limitSilence } from './silence.ts';
import { RecordStore } from '../../records/store.ts';

/**
 * Does `work` on each cluster that the flags name, side by side, and gives the answers to `report`. A fault of one of
 * several clusters is its answer, and makes the exit code 1. Without `--contexts` or `--all-contexts` it is thrown.
 */
export async function askClusters<T>(
  command: Command,
  work: (cluster: Cluster) => Promise<T>,
  report: (answers: Answer<T>[]) => Promise<void> | void,
): Promise<void> {
  const contexts = await contextsOf(command);
  const { clusterTimeout } = command.opts<FleetFlags>();
  if (!contexts) {
    if (clusterTimeout) throw new Error('--cluster-timeout goes with --contexts or --all-contexts');
    return report([{ value: await work(openCluster(command)) }]);
  }
  const opened: Cluster[] = [];
  const ask = async (context: string): Promise<Answer<T>> => {
    try {
      const cluster = openCluster(command, context);
      opened.push(cluster);
      const { kube, gaveUp } = limitSilence(cluster.kube, clusterTimeout ?? defaultClusterTimeoutMs);
      const records = new RecordStore(kube, cluster.records.namespace);
      return { cluster: context, value: await work({ ...cluster, kube, records, gaveUp }) };
    } catch (error) {
      process.exitCode = 1;
      return { cluster: context, fault: faultOf(error) };
    }
  };
  const endLeftovers = trackLeftovers();
  try {
    await report(await Promise.all(contexts.map(ask)));
  } finally {
    for (const { kube } of opened) kube.close();
    endLeftovers();
  }
}
