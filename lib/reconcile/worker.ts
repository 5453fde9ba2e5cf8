import type { Dialect, Inputs } from '../dialects/dialect.ts';
import type { ManifestObject } from '../helm/manifest.ts';
import type { HelmRelease } from '../helm/release.ts';
import type { Address, KubeClient } from '../kube/client.ts';
import type { Log } from '../log/log.ts';
import type { RecordLock } from '../records/lock.ts';
import type { References } from '../records/published.ts';
import { RecordStore } from '../records/store.ts';
import type { Chart, ResolvedChart } from '../release/chart.ts';
import type { KubeObject } from '../release/object.ts';
import { type Pass, releaseInHand } from '../release/observation.ts';
import type { Actor, ReleaseTarget } from '../release/spec.ts';
import type { ReleaseState } from '../release/state.ts';
import type { Verdict } from '../release/verdict.ts';
import { newContext, type RolloutContext } from '../rollout/context.ts';
import type { Storable } from '../rollout/prepare/revision.ts';
import { Secrets } from '../values/secrets.ts';
import { clusterInputs, type Watched } from './references.ts';
import type { Invocation, Pace, Services } from './services.ts';

/** What one command leaves for a later one because it is too large, or too secret, for the state machine. */
interface Materials {
  resolved?: ResolvedChart;
  chart?: Chart;
  crds?: ManifestObject[];
  rendered?: HelmRelease;
  storable?: Storable;
}

/** The clients and caches with which the commands of one pass are carried out. It holds none of the release's state. */
export class Worker {
  readonly services: Services;
  readonly dialect: Dialect;
  readonly resource: KubeObject;
  readonly lock: RecordLock;
  readonly signal: AbortSignal;
  readonly pace: Pace;
  readonly log: Log;
  /** With helmq's own rights. It writes only while the lock is held. */
  readonly kube: KubeClient;
  readonly records: RecordStore;
  readonly inputs: Inputs;
  /** The objects whose changes wake the release. */
  readonly references: References = {};
  /** The inputs among them, as the pass saw them. */
  readonly watched: Watched = new Map();
  /** A version of the cluster from before the pass read any of the release. */
  readonly startVersion: string;
  /** The verdict that the last pass left. */
  readonly startVerdict: Verdict;
  /** The state that the last pass left. */
  readonly startState: ReleaseState;
  readonly startedAt = Date.now();
  readonly secrets = new Secrets();
  readonly materials: Materials = {};
  /** Drops a status that is waiting to be written, or awaits one that is on its way. */
  withdrawProgress?: () => Promise<void>;
  readonly #contexts = new Map<string, RolloutContext>();

  constructor(
    services: Services,
    dialect: Dialect,
    resource: KubeObject,
    lock: RecordLock,
    { signal, pace = async (_, work) => work() }: Invocation,
    log: Log,
  ) {
    this.services = services;
    this.dialect = dialect;
    this.resource = resource;
    this.lock = lock;
    this.signal = signal;
    this.pace = pace;
    this.log = log;
    this.kube = services.kube.scoped({ signal, beforeWrite: lock.assertHeld });
    this.records = new RecordStore(this.kube, services.settings.systemNamespace);
    this.inputs = clusterInputs(this.kube, this.references, this.watched);
    this.startVersion = lock.record.metadata.resourceVersion ?? '0';
    this.startVerdict = lock.record.record.verdict;
    this.startState = lock.record.record.state;
  }

  get resourceAddress(): Address {
    const { namespace, name } = this.resource.metadata;
    return { type: this.dialect.type, namespace, name };
  }

  /** For the Helm release that the pass has in hand. */
  context(pass: Pass): RolloutContext {
    const { target, actor } = releaseInHand(pass);
    return { ...this.contextFor(target, actor), isDismantling: pass.observed.isDismantling };
  }

  contextFor(target: ReleaseTarget, actor: Actor): RolloutContext {
    const key = JSON.stringify([
      target.name,
      target.namespace,
      target.storageNamespace,
      target.driver,
      actor.serviceAccount,
    ]);
    const { kube, signal, secrets, services } = this;
    const context =
      this.#contexts.get(key) ?? newContext({ kube, signal, secrets, settings: services.settings }, target, actor);
    this.#contexts.set(key, context);
    return context;
  }

  /** Something that an earlier command of the pass has left. `decide` issues them in an order that makes sure of it. */
  material<K extends keyof Materials>(name: K): NonNullable<Materials[K]> {
    const material = this.materials[name];
    if (material === undefined) throw new TypeError(`no command has yet made the ${name}`);
    return material;
  }
}
