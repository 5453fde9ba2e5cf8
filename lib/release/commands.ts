import type { Fault, RolloutStep, Step } from '../failures/failure.ts';
import type { JsonObject } from '../util/json.ts';
import type { ResolvedChart } from './chart.ts';
import type { Drift, DriftFindings } from './drift.ts';
import type { Occurrence, RecheckPolicy } from './failures.ts';
import type { HealthFindings } from './health.ts';
import type { HistoryEntry, Mark, Origin } from './history.ts';
import type { Notice } from './notice.ts';
import type { ObjectRef } from './object.ts';
import type {
  AbandonedHook,
  Contents,
  DecodedRevisions,
  Draft,
  Named,
  Pass,
  Prepared,
  ResourceFacts,
  Waiting,
} from './observation.ts';
import type { DriftPolicy, ReleaseSpec, ReleaseTarget, UninstallPolicy } from './spec.ts';
import type {
  ApplyRollout,
  DelayedValues,
  HookProgress,
  ReleaseState,
  Revision,
  RevisionStatus,
  Rollout,
} from './state.ts';
import type { Placement, RolloutTerms } from './steps.ts';
import type { Pause, RollbackOrder } from './orders.ts';
import type { InputPrint, Trigger } from './triggers.ts';

/** One command: what `decide` says with it, and what carrying it out gives. */
interface Does<With = unknown, Result = void> {
  with: With;
  result: Result;
}

/** One hook of a rollout's revision, by its place in the release's list. */
export interface HookAt {
  rollout: Rollout;
  event: string;
  position: number;
}

export interface HooksAt extends Omit<HookAt, 'position'> {
  positions: number[];
}

/** Everything that helmq ever deletes of a release. Only the gate turns one into a command. */
export type Deletion =
  | { of: 'release'; objects: ObjectRef[]; propagation: UninstallPolicy['propagation'] }
  | { of: 'history' | 'old-revisions'; revisions: HistoryEntry[] }
  | { of: 'pruned' | 'added'; objects: ObjectRef[] }
  | ({ of: 'hooks' } & HooksAt);

/** What sending objects showed. `fellBack` if server-side apply refused one that client-side apply took. */
export interface Sent {
  warnings: string[];
  fellBack: boolean;
}

/** `isFollowed` if the watcher will see the end of the wait. */
export interface Awaiting {
  waitingFor?: string;
  isFollowed?: boolean;
}

/** The revisions that a command wrote, as they are now. */
export interface Written {
  written: HistoryEntry[];
}

/** Commands that read or write something outside the pass. `lib/reconcile/execute` carries them out. */
export interface Effects {
  // The record, and the people who are told.
  save: Does<{ step?: Step }>;
  'summarise-revisions': Does<unknown, Record<number, JsonObject | undefined>>;
  'restore-order': Does<{ order: RollbackOrder }>;
  'show-progress': Does;
  pause: Does<{ ms: number }>;
  'send-dead-letter': Does;
  notify: Does<Pick<Notice, 'event'>>;

  // The resource and its inputs.
  'read-spec': Does<unknown, { spec: ReleaseSpec; inputs: string; print?: InputPrint; changes?: Trigger[] }>;
  'read-pause': Does<unknown, Pause | undefined>;
  'resolve-chart': Does<{ spec: ReleaseSpec; retryToken?: string }, ResolvedChart>;
  'load-chart': Does<{ spec: ReleaseSpec }, NonNullable<Draft['chart']>>;
  'check-dependencies': Does;
  'find-dependants': Does<unknown, { name: string; isDeleting: boolean }[]>;
  'check-dismantling': Does<unknown, boolean>;
  'set-finalizers': Does<{ keep: 'own' | 'peer' | 'none' }, { isGone: boolean }>;
  'clean-up-peer': Does;

  // The claim.
  'read-claim': Does<unknown, { holder?: string }>;
  'take-claim': Does<unknown, { holder: string }>;
  'release-claim': Does<{ isFinal: boolean }>;
  'find-rivals': Does<unknown, ResourceFacts[]>;
  'check-destination': Does<{ target: ReleaseTarget }, { holder?: string }>;
  'find-twin': Does<{ destination?: ReleaseTarget }, { found?: ReleaseTarget }>;

  // Helm's storage.
  'read-history': Does<{ around?: number }, HistoryEntry[]>;
  'decode-revisions': Does<{ inventoried: string[] }, DecodedRevisions>;
  'read-contents': Does<{ revision: number; mustBeServed: boolean }, Contents>;
  'store-revision': Does<{ rollout: ApplyRollout; mark: Mark }, Written>;
  checkpoint: Does<{ revision: number; rollout: Rollout; mark: Mark }, Written>;
  'set-status': Does<{ revision: number; status: RevisionStatus; description: string }, Written>;
  'mark-deployed': Does<{ rollout: ApplyRollout; mark: Mark; supersede: number[] }, Written & { chartNotes?: string }>;
  'mark-aborted': Does<{ rollout: Rollout }, Written>;
  'mark-tested': Does<{ rollout: Rollout; mark: Mark }, Written>;
  'mark-uninstalling': Does<{ revision: number; mark: Mark }, Written>;
  'mark-uninstalled': Does<{ rollout: Rollout; supersede: number[] }, Written>;

  // The next revision.
  'install-crds': Does<{ spec: ReleaseSpec; action: 'install' | 'upgrade' }, string[]>;
  render: Does<
    { spec: ReleaseSpec; action: 'install' | 'upgrade'; baseline?: number; compareWith?: number },
    { hasSameInputs?: boolean }
  >;
  preflight: Does<Preflight, Prepared>;
  'prepare-rollback': Does<
    { spec: RolloutTerms; id: string; from: Revision; to: Origin & { number: number }; isOrdered?: boolean },
    Prepared
  >;

  // The release's objects and hooks.
  'apply-objects': Does<
    { rollout: ApplyRollout; positions: number[] },
    Sent & { refusals: { position: number; fault: Fault }[] }
  >;
  'check-ready': Does<{ rollout: ApplyRollout; isOverdue: boolean }, Awaiting>;
  'check-gone': Does<{ rollout: Rollout; objects: ObjectRef[]; isOverdue: boolean }, { waitingFor?: string }>;
  'find-hook-objects': Does<HooksAt, { found?: Named }>;
  'create-hook': Does<HookAt, Sent & { uids: Record<string, string> }>;
  'check-hook': Does<HookAt & { isOverdue: boolean }, Awaiting>;
  'check-abandoned-hook': Does<HookAt, AbandonedHook>;
  'check-drift': Does<
    { spec: ReleaseSpec; policy: DriftPolicy; revision: number; repairs: Drift['repairs'] },
    DriftFindings
  >;
  'check-health': Does<{ revision: number; isOverdue: boolean }, HealthFindings>;
  'find-missing': Does<{ spec: ReleaseSpec; revision: number; create: boolean }, Named[]>;
  'hand-over': Does<{ withFields: boolean }>;
  /** For hooks, `found` is an object that has not gone yet. `isCutShort` if the time slice ended with objects left. */
  delete: Does<{ deletion: Deletion }, { found?: Named; isCutShort?: boolean }>;
}

export interface Preflight extends Omit<Placement, 'followsClientSide'> {
  spec: ReleaseSpec;
  action: 'install' | 'upgrade';
  /** Every object that the release may have. */
  inventory: ObjectRef[];
  /** The baseline is the newest revision and is helmq's, so an object that has not changed needs no dry run. */
  isBaselineCurrent: boolean;
  crdRefusals: string[];
}

/** Commands that only change the state. */
export interface Changes {
  begin: Does;
  end: Does<{
    waiting?: Waiting;
    lookAgainAt?: number;
    isOver?: boolean;
    isDisowned?: boolean;
    delayed?: DelayedValues;
    /** What a pause keeps the pass from starting. */
    heldBack?: string;
  }>;
  /** Ends a pass that looked at health alone. */
  'end-look': Does;

  /** Has `decide` treat a fault that it found itself like one that a command met. */
  fail: Does<{ fault: Fault }>;
  'record-failure': Does<{ occurrence: Occurrence; recheck?: RecheckPolicy; lookAgainAt?: number }>;
  'forget-failure': Does;
  'fail-remedy': Does<{ message: string }>;
  'retry-step': Does<{ occurrence: Occurrence; isOnClock: boolean }>;
  'skip-step': Does<{ cause: string }>;
  'skip-clean-up': Does<{ cause: string }>;
  'skip-hand-over': Does<{ cause: string }>;
  'fail-rollout': Does<{ occurrence: Occurrence; counts: 'as-attempt' | 'against-remedy' | 'as-failure' | 'not' }>;

  /** The revision that a person asked for is deployed already. */
  'hold-revision': Does<{ revision: number }>;
  'refuse-rollback': Does<{ cause: string }>;
  'note-held-chart': Does;
  'end-hold': Does;

  'reuse-chart': Does;
  'record-owner': Does<{ owned: ReleaseState['owned'] }>;
  recognise: Does<{ revision: Revision; rollout?: Rollout; isKnown: boolean; owned: ReleaseState['owned'] }>;
  'notice-writer': Does<{ revision: string }>;
  'overrule-writer': Does;
  adopt: Does<{ revision: Revision }>;
  settle: Does;
  /** The gate has refused an uninstall, or nobody asked for one. */
  'leave-installed': Does<{ reason: string }>;

  'start-draft': Does<{ action: Draft['action'] }>;
  'note-attempt': Does<{ action: 'install' | 'upgrade'; chartVersion: string }>;
  'start-rollout': Does<{ prepared: Prepared; wasLive: boolean; isTakeover: boolean }>;
  'start-test': Does<{ rollout: Rollout }>;
  'start-uninstall': Does<{ rollout: Rollout }>;
  'update-rollout': Does<{ spec: ReleaseSpec }>;
  'catch-up': Does<{ rollout: Rollout; uid: string }>;
  'go-to-step': Does<{ step: RolloutStep }>;
  'go-to-hook': Does<Pick<HookProgress, 'event' | 'index' | 'phase'> & { position?: number }>;
  'abandon-rollout': Does<{ reason: string; ended?: { position: number; phase: 'Succeeded' | 'Failed' } }>;
  'drop-rollout': Does<{ reason: string; occurrence?: Occurrence }>;
  'finish-uninstall': Does;
}

export type Commands = Effects & Changes;
export type CommandName = keyof Commands;
export type CommandOf<N extends CommandName> = { do: N } & Commands[N]['with'];
export type ResultOf<N extends CommandName> = Commands[N]['result'];
export type Command = { [N in CommandName]: CommandOf<N> }[CommandName];

export type Outcome = { result: unknown } | { fault: Fault } | { interruptedBy: 'deadline' | 'shutdown' };

/** How each effect is carried out: against a cluster in `lib/reconcile/execute`, or against a model of one in tests. */
export type Executors<World> = {
  [N in keyof Effects]: (world: World, command: CommandOf<N>, pass: Pass) => Promise<ResultOf<N>> | ResultOf<N>;
};

const ownSteps: Partial<Record<CommandName, Step>> = {
  'read-spec': 'spec',
  'read-pause': 'claim',
  'resolve-chart': 'source',
  'load-chart': 'source',
  'check-dependencies': 'dependencies',
  'find-dependants': 'dependencies',
  'check-dismantling': 'claim',
  'set-finalizers': 'claim',
  'clean-up-peer': 'claim',
  'read-claim': 'claim',
  'take-claim': 'claim',
  'release-claim': 'claim',
  'find-rivals': 'claim',
  'hand-over': 'claim',
  'check-destination': 'history',
  'find-twin': 'history',
  'decode-revisions': 'history',
  'set-status': 'history',
  'install-crds': 'crds',
  render: 'render',
  preflight: 'preflight',
  'prepare-rollback': 'store',
  'check-drift': 'drift',
  'find-missing': 'drift',
};

const stepless = new Set<CommandName>([
  'begin',
  'end',
  'fail',
  'save',
  'summarise-revisions',
  'send-dead-letter',
  'notify',
  'check-health',
  'end-look',
]);

/** The step that a failure or a crash during a command belongs to. Undefined if it stays the one before. */
export function stepOf({ do: name }: Command, { state, observed }: Pass): Step | undefined {
  if (stepless.has(name)) return undefined;
  const own = ownSteps[name];
  if (own) return own;
  if (observed.draft?.before) return 'store';
  return state.rollout?.step ?? (name === 'read-history' ? 'history' : undefined);
}
