import type { Fault, Step } from '../failures/failure.ts';
import type { Settings } from '../settings/settings.ts';
import type { Command } from './commands.ts';
import type { DriftFindings } from './drift.ts';
import type { HistoryEntry } from './history.ts';
import type { HookInfo } from './hooks.ts';
import type { ObjectRef } from './object.ts';
import type { Poll } from './polls.ts';
import type { Actor, ReleaseSpec, ReleaseTarget, Removal } from './spec.ts';
import type { ApplyRollout, DelayedValues, ReleaseState, Requests, Revision } from './state.ts';
import type { Orders } from './orders.ts';
import type { InputPrint, Trigger } from './triggers.ts';

/** One worker's turn at one release: what lasts between passes, and what this pass has seen so far. */
export interface Pass {
  readonly state: ReleaseState;
  readonly observed: Observation;
}

/** A pass at one moment. `now` is in epoch milliseconds. */
export interface Situation extends Pass {
  readonly now: number;
}

/** A stored release, as a dialect needs it to say whether the resource's own fields show that it was installed for it. */
export interface InstalledRelease {
  target: ReleaseTarget;
  firstDeployed?: string;
  chartName?: string;
  ownerUids: string[];
  /** Some version of helmq stored one of its revisions. */
  isByHelmq: boolean;
}

/** What the resource says, apart from its spec. It can be read from any resource, and asks the cluster nothing. */
export interface ResourceFacts {
  key: string;
  uid: string;
  kind: string;
  generation?: number;
  /** `gone` and `replaced` describe the resource that the record was made for. */
  presence: 'present' | 'gone' | 'replaced';
  /** It is helmq's to serve, and not another controller's. */
  isManaged: boolean;
  isSuspended: boolean;
  isDisowned: boolean;
  isDeleting: boolean;
  /** `peer` is any other set of finalizers that helmq answers for than its own alone. */
  finalizer: 'none' | 'own' | 'peer';
  requests: Requests;
  /** The token of a `helmq retry` that no pass has answered. */
  retryToken?: string;
  removal: Removal;
  /** It says in so many words that a chart of another name is to be installed afresh. */
  asksForReinstall: boolean;
  mayHaveDependants: boolean;
  /** Whether its status or its finalizer shows that this release was installed on its behalf. */
  showsInstall(release: InstalledRelease): boolean;
  /** Whether another writer's revision may be kept if it has the same chart and values. */
  mayAdopt(revision: number): boolean;
}

export interface History {
  /** Oldest first. */
  entries: HistoryEntry[];
  /** False if only a rollout's revision and the one after it were looked for. */
  isWhole: boolean;
  readAt: number;
}

/** What decoding the newest revisions showed. */
export interface DecodedRevisions {
  newest?: Revision;
  description?: string;
  chartNotes?: string;
  /** The revision whose objects are live. */
  baseline?: Revision;
  /** The objects of the revisions from the baseline on, except those that the record's inventory covers. */
  objects: ObjectRef[];
  /** Why a revision could not be decoded. */
  unreadable?: Fault;
}

/** What the revision of the rollout in progress holds. */
export interface Contents {
  /** In the order in which they are applied. */
  objects: ObjectRef[];
  /** Those that the chart asks to keep at an uninstall. */
  kept: ObjectRef[];
  hooks: HookInfo[];
  /** Every hook's objects. Each has the release's namespace unless it names another, whatever its scope. */
  hookObjects: ObjectRef[];
}

/** A revision that has been rendered and checked, and is ready to be stored. */
export interface Prepared {
  rollout: ApplyRollout;
  revision: Revision;
  objects: ObjectRef[];
  /** Those of its objects that exist already and that an uninstall would delete. */
  existing: ObjectRef[];
  warnings: string[];
}

/** The work on a next revision, from the choice to deploy until it is stored. None of it outlasts the pass. */
export interface Draft {
  action: ApplyRollout['action'];
  areDependenciesReady?: boolean;
  chart?: { name: string; version: string; hasCrds: boolean };
  isAttemptNoted?: boolean;
  isProgressShown?: boolean;
  /** Set once the CRDs are in, with the reasons for which any was applied client-side. */
  crdRefusals?: string[];
  /** `hasSameInputs` says whether it has the chart and the values of the newest revision, if that was asked. */
  rendered?: { hasSameInputs?: boolean };
  prepared?: Prepared;
  /** Set once the rollout has started: the state to go back to if its revision is not stored after all. */
  before?: ReleaseState;
  /** The revision that a rollback returns to. */
  rollbackTo?: number;
}

/** An object, with words for it in which secrets are masked. */
export interface Named {
  object: ObjectRef;
  text: string;
}

/** What is known of the rollout's present step, or of its present hook. */
export interface StepFacts {
  enteredAt: number;
  isDone?: boolean;
  waitingFor?: string;
  isFollowed?: boolean;
  /** The positions of the objects that this pass has sent, and why any was refused. */
  sent?: number[];
  refusals?: Fault[];
  /** An object of the hooks that are to be deleted, if one exists. */
  hookObject?: { found?: Named; wasDeleted: boolean };
  abandonedHook?: AbandonedHook;
  isCleanUpSkipped?: boolean;
  /** The step has met an error, and a later pass will try it again. */
  hasFailed?: boolean;
}

export type AbandonedHook =
  { phase: 'Running'; waitingFor: string; hasStarted: boolean } | { phase: 'Succeeded' | 'Failed' };

/** Something that the pass ends to wait for. */
export interface Waiting {
  for: string;
  since: string;
  /** When the wait is given up, in epoch milliseconds. */
  deadline: number;
}

export interface ResourceEvent {
  type: 'Normal' | 'Warning';
  reason: string;
  message: string;
}

export interface Ending {
  /** helmq has no more to do with the resource, so its record goes. */
  isOver: boolean;
  dueAt?: number;
  /** How often to look at the objects, if the watcher cannot follow them. */
  pollMs?: number;
  /** The source's answer, if a poll is to wake the release only with another. */
  poll?: Poll;
  /** The dead letter or the notice could not be sent. */
  unsent: Command['do'][];
}

/** What a pass is given at its start. */
export interface Given {
  settings: Settings;
  resource: ResourceFacts;
  orders?: Orders;
  /** Unique to the pass. The IDs of its rollouts are made from it. */
  passId: string;
  /** From 0 to 1. */
  jitter: number;
  /** Workers in a row that died at one step. */
  crashes?: { step: Step; count: number };
  /** When the record said that this pass was due. */
  dueAt?: string;
  /** Only the objects' health has changed, so the pass reports that and does nothing else. */
  isHealthOnly?: boolean;
}

/** All that a pass has learned. A field that is not set has not been read, and `decide` asks for it if it matters. */
export interface Observation extends Given {
  hasBegun?: boolean;
  /** When the pass has had its share of a worker, in epoch milliseconds. */
  sliceEndsAt?: number;
  /** When the pass last looked whether the release is paused, in epoch milliseconds. */
  pauseReadAt?: number;
  /** It has stored a revision, or sent or deleted objects. */
  hasWritten?: boolean;
  /** The last pass left the release Ready, and the resource has not been edited since. */
  wasReady?: boolean;
  delayed?: DelayedValues;
  commandCount: number;
  rolloutCount: number;
  quickLooks: number;
  /** The state as the record has it, and the step that the record's lock names. */
  saved: ReleaseState;
  savedStep?: Step;
  /** A person has asked for this pass. `isAboutFailure` if the release had failed by itself when they did. */
  retry?: { token: string; isAboutFailure: boolean };

  spec?: ReleaseSpec;
  /** The digest of the inputs, or of what is wrong with them. */
  inputs?: string;
  specFault?: Fault;
  print?: InputPrint;
  /** How the inputs differ from the state's print. */
  inputChanges?: Trigger[];
  /** `content` is the digest that a revision made from these inputs has. `isResolved` if the source was asked. */
  chart?: { id: string; content: string; isResolved: boolean };
  chartFault?: Fault;

  /** `holder` is the key of the resource that has the claim, if any has. */
  claim?: { holder?: string };
  /** The other resources that name this release and hold a finalizer. */
  rivals?: ResourceFacts[];
  /** The claim on the release that the resource is moving to. */
  destination?: { holder?: string };
  /** Another installed release that has this one's name and namespace, and is stored elsewhere. */
  twin?: { found?: ReleaseTarget };
  history?: History;
  decoded?: DecodedRevisions;
  /** What has been read since the pass last did anything else. */
  fresh: { claim?: boolean; history?: boolean };
  /** A revision has been decoded or written since the dialect was last shown them. */
  hasNewRevisions?: boolean;

  draft?: Draft;
  contents?: Contents;
  step: StepFacts;
  drift?: DriftFindings;
  isHealthChecked?: boolean;
  missing?: Named[];

  /** The release's namespace or its rights are going away: no hook can run, and what is refused is left. */
  isDismantling?: boolean;
  dependants?: { name: string; isDeleting: boolean }[];
  /** How far the pass has got in letting go of the release. */
  exit: { isLeft?: boolean; isHandedOver?: boolean; isPeerCleanedUp?: boolean; isReleased?: boolean };
  finalizers?: 'own' | 'peer' | 'none';

  /** The last command failed, and nothing has been decided about that yet. */
  fault?: { fault: Fault; command: Command };
  interruption?: { by: 'deadline' | 'shutdown'; step: Step };
  /** A failure has been recorded that ends the pass. */
  hasFailed?: boolean;
  /** The API server is in trouble, so the time until the next pass counts against no timeout. */
  isClockStopped?: boolean;
  isSettled?: boolean;
  lookAgainAt?: number;
  events: ResourceEvent[];
  ending?: Ending;
}

export function newPass(state: ReleaseState, given: Given): Pass {
  const counts = { commandCount: 0, rolloutCount: 0, quickLooks: 0 };
  return {
    state,
    observed: { ...given, ...counts, saved: state, fresh: {}, step: { enteredAt: 0 }, exit: {}, events: [] },
  };
}

/** The Helm release that the pass's commands are about, and whose rights they use. */
export function releaseInHand({ state, observed }: Pass): { target: ReleaseTarget; actor: Actor } {
  const { spec, resource } = observed;
  const usual = spec?.actor ?? state.actor ?? resource.removal.actor;
  return {
    target: state.target ?? spec?.target ?? resource.removal.target,
    actor: resource.isDeleting ? resource.removal.actor : usual,
  };
}

export function entriesOf({ observed }: Pass): HistoryEntry[] {
  return observed.history?.entries ?? [];
}

export function entryOf(pass: Pass, number: number | undefined): HistoryEntry | undefined {
  return entriesOf(pass).find((entry) => entry.number === number);
}

export function nextRolloutId({ observed }: Pass): string {
  return `${observed.passId}-${observed.rolloutCount + 1}`;
}
