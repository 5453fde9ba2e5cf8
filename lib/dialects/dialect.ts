import type { HelmRelease } from '../helm/release.ts';
import type { KubeClient } from '../kube/client.ts';
import type { JsonObject } from '../util/json.ts';
import type { ChartSource } from '../release/chart.ts';
import type { KubeObject, ObjectMeta, ResourceType } from '../release/object.ts';
import type { InstalledRelease, ResourceEvent } from '../release/observation.ts';
import type { ReleaseSpec, Removal } from '../release/spec.ts';
import type { ReleaseState, Requests, Revision } from '../release/state.ts';

/** The objects that a resource refers to: in the cluster for a pass, or in files for the commands that read those. */
export interface Inputs {
  /** Reads an object, and has a later change to it (or its creation) wake the release. */
  watch(type: ResourceType, namespace: string, name: string): Promise<KubeObject | undefined>;
  /** Reads an object whose changes should wake nothing. */
  peek(type: ResourceType, namespace: string, name: string): Promise<KubeObject | undefined>;
  /** Every object of a kind, in a namespace or in all. Their changes wake nothing. */
  list?(type: ResourceType, namespace?: string, metadataOnly?: boolean): Promise<KubeObject[]>;
  /** Whether `helmq init` installed the kind's CRD, and so no other controller serves it. */
  ownsCrd(type: ResourceType): Promise<boolean>;
  apiServer?: { url: string; ca?: string };
  /** Set where some of the objects are only in files: all of them, or some in place of a cluster's own. */
  files?: 'alone' | 'over-cluster';
}

/** What `helmq scan` needs to know of a dialect besides its spec. */
export interface Survey {
  /** The controller that the dialect stands in for. */
  peer: string;
  /** Whether resources move from it one at a time. */
  optIn: boolean;
  /** False for a document that can only be a part of a release, such as a kustomize patch. */
  namesChart?(resource: KubeObject): boolean;
  /** What to know before moving a resource. */
  cautions?(resource: KubeObject, chart?: ChartSource): Caution[];
  /** Fields of a spec that hold a chart's values, where `${NAME}` is text for the chart and no variable. */
  literalFields?: string[];
  /** The chart of every resource, where helmq's own configuration names it. */
  chart?: ChartSource;
  /** The kinds in a cluster that `warnings` has something to say about. */
  surroundings?: SurroundingKind[];
  /** What a move would break of an object that is no release. */
  warnings?(object: KubeObject, surveying: Surveying): MoveWarning[];
}

export interface Caution {
  code: 'remark' | 'flux-service-account' | 'flux-itself';
  message: string;
}

export interface SurroundingKind {
  group: string;
  kind: string;
  name?: string;
}

export interface Surveying {
  /** helmq has `--events-addr`. */
  sendsEvents: boolean;
}

export interface MoveWarning {
  code: 'alert' | 'metric-rule' | 'controller-flags' | 'flux-itself';
  message: string;
  /** To give helmq. */
  flags?: string[];
}

/** What a pass changed, and the Events that it had besides. Times are in epoch milliseconds. */
export interface PassResult {
  before: ReleaseState;
  after: ReleaseState;
  events: ResourceEvent[];
  startedAt: number;
  now: number;
}

/** One kind of resource that describes a release. Nothing outside `lib/dialects` knows one from another. */
export interface Dialect {
  type: ResourceType;
  /** Kinds that `Inputs.watch` is used for, besides Secrets and ConfigMaps. */
  referencedTypes: ResourceType[];
  /** More such kinds, which few releases use. They are watched only once one does. */
  occasionalTypes?: ResourceType[];
  finalizer: string;
  /** Those of the controller that this dialect stands in for, which helmq takes over. */
  peerFinalizers: string[];
  /** What `helmq init` installs where they are missing. */
  crds(): KubeObject[];
  survey: Survey;
  /** A release always has its resource's name, so a search for the resources that name one can go by that. */
  namesReleaseAfterResource: boolean;
  /** Unset for all. Outside them helmq does nothing, and does not even finish a rollout that it began. */
  namespaces?: string[];

  /** Whether a resource is helmq's. It sees metadata only, so no spec can break the watcher. */
  manages(metadata: ObjectMeta, ownsCrd: boolean): boolean;
  isSuspended(resource: KubeObject): boolean;
  requests(resource: KubeObject): Requests;
  readRemoval(resource: KubeObject): Removal;
  /** Throws a ReleaseError that names the field at fault. */
  readSpec(resource: KubeObject, inputs: Inputs): Promise<ReleaseSpec>;
  /** Runs before an install or upgrade, and throws a Blocked ReleaseError to hold it back. */
  checkDependencies?(resource: KubeObject, inputs: Inputs): Promise<void>;
  /** The resources that depend on one that is being deleted. A change to any of them wakes it. */
  findDependants?(resource: KubeObject, inputs: Inputs): Promise<KubeObject[]>;
  /** Whether the resource's own status or finalizers show that the peer, or helmq, installed this release for it. */
  showsInstall(resource: KubeObject, release: InstalledRelease): boolean;
  /** Whether the resource says in so many words that a chart of another name is to be installed afresh. */
  asksForReinstall?(resource: KubeObject): boolean;
  /** Whether another writer's revision may be kept if it has the same chart and values. By default it may. */
  mayAdopt?(resource: KubeObject, revision: number): boolean;

  /** What the status needs to know of a revision as it is stored. It is kept as the revision's `observed`. */
  observe?(release: HelmRelease, revision: Revision): JsonObject;
  /** The resource's whole status. The same state must give the same status, or every pass would write. */
  status(resource: KubeObject, state: ReleaseState, now: number): JsonObject;
  /** Writes the status of other objects, such as sources, at the end of a pass. */
  report?(resource: KubeObject, state: ReleaseState, inputs: Inputs, kube: KubeClient): Promise<void>;
  /** What the peer would tell Flux's notification-controller of a pass, oldest first. */
  events?(resource: KubeObject, result: PassResult): JsonObject[];
  /** Removes what the peer made for a resource that is being deleted. */
  afterUninstall?(resource: KubeObject, kube: KubeClient): Promise<void>;
}

export const ownFinalizer = 'helmq.dev/uninstall';

/** Set to "true" on a resource, it has helmq let go of the release and leave it installed. */
export const disownAnnotation = 'helmq.dev/disowned';

/** Says which resource of a CloudFormation stack declares the release. */
export const declarationAnnotation = 'helmq.dev/declared-by';

export function heldFinalizers(dialect: Dialect, { finalizers = [] }: ObjectMeta): string[] {
  return finalizers.filter((name) => name === dialect.finalizer || dialect.peerFinalizers.includes(name));
}

/** Whether helmq has work to do for a resource. One that is being deleted and is not waiting for helmq has none. */
export function concerns(dialect: Dialect, metadata: ObjectMeta, ownsCrd: boolean): boolean {
  return (
    dialect.manages(metadata, ownsCrd) && (!metadata.deletionTimestamp || heldFinalizers(dialect, metadata).length > 0)
  );
}
