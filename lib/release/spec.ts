import type { ChartSource } from './chart.ts';
import type { JsonObject } from '../util/json.ts';
import type { ObjectRef } from './object.ts';
import type { ValuesLayer } from './values-layer.ts';

/** Which Helm release a resource stands for. A new name or namespace uninstalls the old release first. */
export interface ReleaseTarget {
  name: string;
  namespace: string;
  storageNamespace: string;
  driver: 'secret' | 'configmap';
}

/** Whether both name the same release in the same namespaces, whatever the driver. */
export function isSameRelease(a: ReleaseTarget, b: ReleaseTarget): boolean {
  return a.name === b.name && a.namespace === b.namespace && a.storageNamespace === b.storageNamespace;
}

/** `apps/web`: where Helm stores the release, and its name. One claim covers this. */
export function releaseName({ storageNamespace, name }: ReleaseTarget): string {
  return `${storageNamespace}/${name}`;
}

/** Whose rights a release acts with, and under which name its fields are managed. */
export interface Actor {
  fieldManager: 'helm' | 'helm-controller';
  serviceAccount?: { namespace: string; name: string };
}

/** The user to impersonate, if any. */
export function userOf({ serviceAccount }: Actor): string | undefined {
  return serviceAccount && `system:serviceaccount:${serviceAccount.namespace}:${serviceAccount.name}`;
}

/** Conditions in CEL over an object, tried in the order `inProgress`, `failed`, `current`. */
export interface CustomCheck {
  group: string;
  /** Unset, every kind of the group. */
  kind?: string;
  inProgress?: string;
  failed?: string;
  current: string;
}

export interface StepPolicy {
  /** For each hook, for the wait, and for a step that meets only errors. */
  timeoutMs: number;
  hooks: boolean;
  /** Wait until the objects are ready, or on an uninstall until they are gone. */
  wait: boolean;
  /** They say when an object or a hook of their kinds is ready. */
  customChecks?: CustomCheck[];
}

export interface ApplyPolicy extends StepPolicy {
  waitForJobs: boolean;
  /** Judge readiness as `helm --wait=legacy` does. */
  legacyWait?: boolean;
  /** `auto` is server-side apply with the client-side fallback; `server` and `client` are taken at their word. */
  method: 'auto' | 'server' | 'client';
  forceConflicts: boolean;
  /** Under client-side apply, replace objects whole. */
  forceReplace: boolean;
  /** Refuse a field that the schema does not know, where client-side apply would drop it. */
  strictFields: boolean;
  /** After a failure, delete the objects that this revision added. */
  cleanupOnFail: boolean;
}

/** What follows an attempt that stored a revision and then failed. */
export interface FailurePolicy {
  /** Further attempts after the first. Negative for no limit. */
  retries: number;
  /** Runs between attempts. */
  remedy: 'none' | 'rollback' | 'uninstall';
  /** Also run the remedy when no attempt will follow. */
  remedyLast: boolean;
  /** A fixed pause between attempts, in place of backoff. */
  retryDelayMs?: number;
  /** Dead-letter after this many failures although attempts go on. Unset, that happens when they are spent. */
  deadLetterAfter?: number;
  ignoreTestFailures: boolean;
}

export interface DeployPolicy extends ApplyPolicy {
  /** `create` adds missing CRDs, `apply` also updates those that Helm 4 would, and `replace` updates them all. */
  crds: 'skip' | 'create' | 'apply' | 'replace';
  takeOwnership: boolean;
  validateValues: boolean;
  onFailure: FailurePolicy;
}

export interface UninstallPolicy extends StepPolicy {
  keepHistory: boolean;
  propagation: 'Background' | 'Foreground' | 'Orphan';
  /** Report a delete hook that fails, or an object that outlasts the wait, and carry on. */
  ignoreFailures: boolean;
}

export interface TestPolicy {
  timeoutMs: number;
  include: string[];
  exclude: string[];
}

/** Picks objects as kustomize does: each given field is a regular expression for the whole value, or a selector. */
export interface ObjectSelector {
  group?: string;
  version?: string;
  kind?: string;
  name?: string;
  namespace?: string;
  labelSelector?: string;
  annotationSelector?: string;
}

export interface PostRender {
  /** Bodies of kustomization files, without `resources`, run in turn. */
  kustomizations: JsonObject[];
  /** Set on every object afterwards. */
  labels: Record<string, string>;
  annotations: Record<string, string>;
  hooks: 'skip' | 'combined' | 'separate';
}

export interface DriftPolicy {
  repair: boolean;
  /** JSON Pointers to leave out; the empty pointer leaves out the whole object. */
  ignore: { paths: string[]; target?: ObjectSelector }[];
}

/** Ties the objects and the release's storage to a resource: by owner reference, or where none can hold, by annotations. */
export interface Ownership {
  resource: ObjectRef & { uid: string };
  fallbackAnnotations: Record<string, string>;
  labels: Record<string, string>;
}

/** What deleting a resource takes. It can be read from any resource, however broken its spec. */
export interface Removal {
  target: ReleaseTarget;
  actor: Actor;
  uninstall: UninstallPolicy;
  /** The resource owns the release's objects by owner reference, so Kubernetes deletes them along with it. */
  ownsObjects?: boolean;
  /** The field that turns delete hooks off, for hints. */
  skipHooksField?: string;
}

/**
 * What a resource asks for, in terms that no dialect owns. Records keep a digest of it, so a new field must be
 * left out in `digests.ts`, or every release's inputs would look changed.
 */
export interface ReleaseSpec {
  target: ReleaseTarget;
  actor: Actor;
  chart: ChartSource;
  /** Lowest precedence first. */
  values: ValuesLayer[];
  postRender?: PostRender;
  /** Labels for what `crds/` holds, and whether anything there but a CRD is ignored. */
  crdFolder?: { labels: Record<string, string>; definitionsOnly: boolean };
  ownership?: Ownership;
  install: DeployPolicy & { createNamespace: boolean };
  upgrade: DeployPolicy & { reuseValues: boolean; onChartRename: 'upgrade' | 'reinstall' | 'refuse' };
  rollback: ApplyPolicy;
  uninstall: UninstallPolicy;
  test?: TestPolicy;
  drift?: DriftPolicy;
  /** Revisions to keep; 0 keeps all. */
  maxHistory: number;
  /** How often to look at a release that is failing, or whose objects cannot be followed. */
  intervalMs?: number;
  /** Drift is checked at the interval alone, and with no interval only when an input changes. */
  isDriftPolled?: boolean;
  /** Values from helmq's own configuration, and whose they are. No event tells of a change, so the chart's poll does. */
  configured?: { by: string; values: JsonObject };
  /** Remarks for the status, such as a field that has no effect here. */
  notes: string[];
  /** Fields that the same resource gave another value when digests were first stored. Only the digest reads this. */
  digestedAs?: Partial<Pick<ReleaseSpec, 'notes' | 'upgrade'>>;
  /** The dialect's own facts about these inputs, kept with each revision for its status. Never a secret. */
  memo?: JsonObject;
}
