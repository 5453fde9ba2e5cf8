// A fresh control plane for one measurement, and the waiting that every scenario needs.
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import pMap from 'p-map';
import { watchObjects } from '../../lib/kube/watch.ts';
import { conditionsOf } from '../../lib/release/conditions.ts';
import { type Obj, TestCluster } from '../support/cluster.ts';
import { cpuSeconds } from './measure.ts';

const patienceMs = 30 * 60_000;

export interface BenchOptions {
  runs: number;
  releases: number;
  concurrency: number;
  minutes: number;
  /** Rows whose name matches are measured. */
  only: RegExp;
  /** Lists the API requests of each measurement. */
  requests: boolean;
}

export class Stage extends TestCluster {
  readonly #cleanUps: (() => unknown)[] = [];

  /** Has something stopped before the control plane is. */
  until<T extends { stop(): unknown }>(running: T): T {
    this.#cleanUps.unshift(() => running.stop());
    return running;
  }

  override async stop() {
    for (const cleanUp of this.#cleanUps) await cleanUp();
    await super.stop();
  }

  namespaces(count: number) {
    return pMap(Array.from({ length: count }), (_, index) => this.namespace(`bench-${index}`), { concurrency: 8 });
  }

  /** Waits for half a second in which the control plane, and any other processes, do next to nothing. */
  async quiet(...pids: number[]) {
    const all = [...Object.values(this.sandbox.pids), ...pids];
    const used = () => all.reduce((total, pid) => total + cpuSeconds(pid), 0);
    for (let before = -1, turn = 0; used() - before > 0.05 && turn < 240; turn++) {
      before = used();
      await sleep(500);
    }
  }

  /** Applies resources of one kind, and resolves when the last is Ready in its new generation. */
  async applyUntilReady(resources: Obj[]) {
    const stop = new AbortController();
    const kube = this.kube.scoped({ signal: AbortSignal.any([stop.signal, AbortSignal.timeout(patienceMs)]) });
    const { type } = await this.addressOf(resources[0]);
    const idOf = ({ metadata }: Obj) => `${metadata.namespace}/${metadata.name}`;
    const waiting = new Set(resources.map(idOf));
    const probe = {
      method: 'GET',
      path: `/apis/${type.group}/${type.version}/${type.plural}`,
      query: { limit: 1 },
    } as const;
    let { resourceVersion } = (await kube.request<Obj>(probe)).metadata;
    const ready = async () => {
      while (waiting.size > 0) {
        for await (const { object } of watchObjects<Obj>(kube, { type }, { resourceVersion })) {
          ({ resourceVersion } = object.metadata);
          const condition = conditionsOf(object).find((each) => each.type === 'Ready');
          if (condition?.status === 'True' && condition.observedGeneration === object.metadata.generation)
            waiting.delete(idOf(object));
          if (waiting.size === 0) return;
        }
      }
    };
    await Promise.all([ready(), this.applyAll(resources)]).finally(() => stop.abort());
  }

  applyAll(resources: Obj[]) {
    return pMap(resources, (resource) => this.apply(resource), { concurrency: 8 });
  }

  /** Holds a contender to its word: Helm's storage has the revision deployed, and so has the Deployment. */
  async assertDeployed(count: number, revision: number) {
    const stored = await this.kube.list(await this.addressOf({ apiVersion: 'v1', kind: 'Secret' }), {
      labelSelector: 'owner=helm,status=deployed',
      metadataOnly: true,
    });
    assert.deepEqual(
      stored.map(({ metadata }) => Number(metadata.labels?.version)),
      Array(count).fill(revision),
    );
    const generations = (await this.list('apps/v1/Deployment')).map(({ metadata }) => metadata.generation);
    assert.deepEqual(generations, Array(count).fill(revision));
  }
}

export async function onStage<T>(work: (stage: Stage) => Promise<T>, options = {}): Promise<T> {
  const stage = new Stage();
  try {
    return await work(await stage.start(options));
  } finally {
    await stage.stop();
  }
}
