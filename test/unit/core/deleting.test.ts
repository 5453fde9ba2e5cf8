// The gate: what `decide` needs before it deletes anything, and what it does when it lacks that.
import * as is from '../../support/situations.ts';

const { ago, entry, failure, history, installedAt, mark, ref, revision, rivalKey, spec, target, volume } = is;

const deleted = {
  resource: { isDeleting: true },
  state: { deleting: true, deletingSince: ago(0) },
  observed: { spec: undefined, inputs: undefined, chart: undefined, decoded: is.decoded(revision(1, 'deployed')) },
};
const noRecord = { state: { owned: undefined, revisions: [], inventory: [], attempt: undefined } };
const foreign = { state: { ...noRecord.state, owned: false } };
const stored = (...entries: object[]) => ({ observed: { history: history(...entries) } });
const uninstalls = { do: 'start-uninstall' };
const leaves = (reason: RegExp) => ({ do: 'leave-installed', reason });
const notOwned = { do: 'record-owner', owned: false };
const owned = { do: 'record-owner', owned: { firstDeployed: installedAt } };

const readyToStart = (action: string) => ({
  decoded: deleted.observed.decoded,
  draft: {
    ...{ action, areDependenciesReady: true, isAttemptNoted: true, isProgressShown: true, rendered: {} },
    ...{ chart: { name: 'app', version: '1.0.0' }, prepared: { rollout: { action }, existing: [volume] } },
  },
});

is.decisions('proof 1: the claim', [
  ['the holder uninstalls', [deleted], uninstalls],
  ['a record is no proof: the claim is read', [deleted, { observed: { claim: undefined } }], { do: 'read-claim' }],
  [
    "another's claim leaves the release",
    [deleted, { observed: { claim: { holder: rivalKey } } }],
    leaves(/belongs to .*copy/),
  ],
  ['a missing claim is taken again', [{ observed: { claim: {} } }], { do: 'take-claim' }],
  [
    'a newcomer looks for the resource that has the release',
    [
      noRecord,
      {
        state: { target: undefined },
        resource: { finalizer: 'none' },
        observed: { claim: {}, decoded: deleted.observed.decoded },
      },
    ],
    { do: 'find-rivals' },
  ],
  [
    'and yields to it',
    [
      noRecord,
      {
        state: { target: undefined },
        resource: { finalizer: 'none' },
        observed: { claim: {}, rivals: [is.resource({ key: rivalKey })] },
      },
    ],
    { do: 'record-failure', occurrence: { kind: 'Blocked', cause: /belongs to .*copy/ } },
  ],
  [
    'a copy that has a finalizer too yields to the one that the Secret names',
    [
      noRecord,
      stored(entry(1, 'deployed', { mark: mark({ resource: rivalKey, uid: 'other' }) })),
      {
        state: { target: undefined },
        observed: {
          claim: {},
          decoded: deleted.observed.decoded,
          rivals: [is.resource({ key: rivalKey, uid: 'other' })],
        },
      },
    ],
    { do: 'record-failure', occurrence: { kind: 'Blocked' } },
  ],
]);

is.decisions('proof 2: this resource installed or adopted the release', [
  ['to name a release is not to own it', [deleted, noRecord], notOwned],
  ['so deleting the resource leaves it', [deleted, foreign], leaves(/did not install or adopt/)],
  [
    'and the resource is let go all the same',
    [deleted, foreign, { observed: { exit: { isLeft: true } } }],
    { do: 'clean-up-peer' },
  ],
  [
    'a resource that owns objects by reference gives them up first',
    [
      deleted,
      foreign,
      { resource: { removal: { ...is.resource().removal, ownsObjects: true } }, observed: { exit: { isLeft: true } } },
    ],
    { do: 'hand-over', withFields: false },
  ],
  ["the peer's word counts", [deleted, noRecord, { resource: { showsInstall: () => true } }], owned],
  ['a mark outlives the record', [deleted, noRecord, stored(entry(1, 'deployed', { mark: mark() }))], owned],
  ['and a restore', [deleted, noRecord, stored(entry(1, 'deployed', { mark: mark({ uid: 'before' }) }))], owned],
  [
    'but is nothing to a new resource of the same name',
    [
      noRecord,
      stored(entry(1, 'failed', { mark: mark({ uid: 'before' }) })),
      { resource: { finalizer: 'none' }, observed: { decoded: deleted.observed.decoded } },
    ],
    notOwned,
  ],
  [
    'which has that saved before it gets a finalizer',
    [
      foreign,
      stored(entry(1, 'deployed', { mark: mark({ uid: 'before' }, { digest: 'other' }) })),
      { resource: { finalizer: 'none' }, observed: { ...readyToStart('upgrade'), saved: {} } },
    ],
    { do: 'save' },
  ],
  [
    'nor does the kept history of an uninstalled release give anything to own',
    [
      deleted,
      noRecord,
      stored(entry(1, 'uninstalled', { mark: mark({ uid: 'before' }) })),
      { observed: { decoded: is.decoded(revision(1, 'uninstalled')) } },
    ],
    { do: 'recognise', owned: undefined },
  ],
  [
    "an upgrade of another's release that failed is no adoption",
    [deleted, noRecord, stored(entry(1, 'deployed'), entry(2, 'failed', { mark: mark({ isTakeover: true }) }))],
    notOwned,
  ],
  [
    'a release that a person has installed in its place is theirs',
    [
      deleted,
      stored(entry(1, 'deployed', { uid: 'new' })),
      { observed: { decoded: is.decoded(revision(1, 'deployed', { firstDeployed: ago(9) })) } },
    ],
    notOwned,
  ],
  [
    'one that a person has upgraded is still ours',
    [
      deleted,
      stored(entry(1, 'superseded'), entry(2, 'deployed')),
      { observed: { decoded: is.decoded(revision(2, 'deployed')) } },
    ],
    uninstalls,
  ],
  [
    'a stale record gives way to the mark of a later owner',
    [deleted, stored(entry(1, 'superseded'), entry(2, 'deployed', { mark: mark({ resource: rivalKey }) }))],
    notOwned,
  ],
  ['a record from before marks shows it by its revisions', [deleted, { state: { owned: undefined } }], owned],
  [
    'unless its only revision is a failed upgrade',
    [
      deleted,
      stored(entry(1, 'deployed'), entry(2, 'failed')),
      {
        state: { owned: undefined, revisions: [revision(2, 'failed'), revision(1, 'deployed', { digest: undefined })] },
      },
    ],
    notOwned,
  ],
  ['the objects go even if their namespace has taken the history along', [deleted, stored()], uninstalls],
]);

const moved = (to: object) => ({
  observed: { spec: spec({ target: { ...target, ...to } }), destination: {}, decoded: deleted.observed.decoded },
});
const remedy = (failed: object) => ({
  state: {
    revisions: [failed],
    failure: failure({ revision: 1, remedy: { action: 'uninstall', outcome: 'pending', at: ago(1) } }),
  },
  observed: { history: history(entry(1, 'failed')), decoded: is.decoded(revision(1, 'failed')) },
});
const renamed = {
  observed: {
    spec: spec({ upgrade: { ...spec().upgrade, onChartRename: 'reinstall' } }),
    chart: { id: 'other', content: 'other', isResolved: true },
    decoded: deleted.observed.decoded,
    draft: { action: 'upgrade', areDependenciesReady: true, chart: { name: 'other', version: '1.0.0' } },
  },
};
const refuses = (cause: RegExp) => ({ do: 'record-failure', occurrence: { kind: 'Permanent', cause } });

is.decisions('proof 3: someone asked', [
  ['a new name asks', [moved({ name: 'new' })], uninstalls],
  ['so does a new namespace', [moved({ namespace: 'new' })], uninstalls],
  [
    'but not for a release that was never adopted',
    [moved({ name: 'new' }), foreign],
    leaves(/did not install or adopt/),
  ],
  [
    'nor while the new name is taken',
    [moved({ name: 'new' }), { observed: { destination: { holder: rivalKey } } }],
    { occurrence: { kind: 'Blocked' } },
  ],
  ['a new driver does not', [moved({ driver: 'configmap' })], refuses(/^spec\.driver: .* secret, .* configmap/)],
  ['it is free while nothing is stored', [moved({ driver: 'configmap' }), stored()], { do: 'release-claim' }],
  ['the retry of a first install asks', [remedy(revision(1, 'failed'))], uninstalls],
  [
    'that of an install over a live release does not',
    [remedy(revision(1, 'failed', { wasLive: true }))],
    leaves(/may hold data/),
  ],
  [
    'an install is no first one once someone else has written the release',
    [
      stored(entry(1, 'failed')),
      { state: { revisions: [revision(1, 'failed')], otherWriter: {} }, observed: readyToStart('install') },
    ],
    { do: 'start-rollout', wasLive: true },
  ],
  ['a rename policy that the resource states asks', [renamed, { resource: { asksForReinstall: true } }], uninstalls],
  ['a default one does not', [renamed], refuses(/does not ask for it to be uninstalled/)],
  [
    "nor does a stated one, of another's release",
    [renamed, foreign, { resource: { asksForReinstall: true } }],
    refuses(/did not install or adopt/),
  ],
  ['deleting a suspended resource does not', [deleted, { resource: { isSuspended: true } }], leaves(/suspended/)],
  ['nor does removing its finalizer', [{ resource: { presence: 'gone' } }], leaves(/without its finalizer/)],
]);

const twinned = { observed: { twin: { found: { ...target, storageNamespace: 'flux-system' } } } };
const shared = /objects also belong to the release db that is stored in the Secrets of the namespace flux-system/;

is.decisions('a twin: the same name and namespace, stored elsewhere', [
  ['is looked for before an uninstall', [deleted, { observed: { twin: undefined } }], { do: 'find-twin' }],
  [
    'also where the release is moving to',
    [moved({ storageNamespace: 'new' }), { observed: { twin: undefined } }],
    { do: 'find-twin', destination: { storageNamespace: 'new' } },
  ],
  ['keeps the release of a deleted resource', [deleted, twinned], leaves(shared)],
  ['and of a moved one', [moved({ storageNamespace: 'flux-system' }), twinned], leaves(shared)],
  ['refuses a remedy', [remedy(revision(1, 'failed')), twinned], leaves(shared)],
  ['and a reinstall', [renamed, twinned, { resource: { asksForReinstall: true } }], refuses(shared)],
]);

const uninstalling = (step: string, status = 'uninstalling', more: object = {}) => ({
  state: { rollout: is.uninstall({ step, ...more }), revisions: [revision(1, status)] },
  observed: { history: history(entry(1, status)), contents: is.contents() },
});

is.decisions('an uninstall that is under way', [
  [
    'deletes the inventory',
    [deleted, uninstalling('delete')],
    { do: 'delete', deletion: { of: 'release', objects: [volume] } },
  ],
  [
    'after a fresh look at the claim',
    [deleted, uninstalling('delete'), { observed: { fresh: {} } }],
    { do: 'read-claim' },
  ],
  [
    'and at the history',
    [deleted, uninstalling('delete'), { observed: { fresh: { claim: true } } }],
    { do: 'read-history' },
  ],
  [
    'spares what the chart keeps',
    [deleted, uninstalling('delete'), { observed: { contents: is.contents({ kept: [volume] }) } }],
    { deletion: { objects: [] } },
  ],
  [
    'stops when the claim has passed to another',
    [deleted, uninstalling('delete'), { observed: { claim: { holder: rivalKey } } }],
    { do: 'drop-rollout' },
  ],
  [
    "never deletes a successor's release, even one of this resource",
    [deleted, uninstalling('finish'), stored(entry(1, 'deployed', { uid: 'successor', mark: mark() }))],
    { do: 'drop-rollout' },
  ],
  [
    'is given up when the move that asked for it is taken back',
    [uninstalling('pre-hooks', 'deployed', { askedBy: { inputs: 'before' } })],
    { do: 'abandon-rollout' },
  ],
  [
    'unless it has begun to delete',
    [uninstalling('delete', 'uninstalling', { askedBy: { inputs: 'before' } })],
    { do: 'delete' },
  ],
  [
    'is given up at any step by disown',
    [deleted, uninstalling('delete'), { resource: { isDisowned: true } }],
    { do: 'abandon-rollout' },
  ],
]);

const [old, crd] = [
  ref('old'),
  { apiVersion: 'apiextensions.k8s.io/v1', kind: 'CustomResourceDefinition', name: 'gadgets' },
];
const pruning = (inventory: object[], rollout: object, contents: object = {}) => ({
  state: {
    inventory: [volume, ...inventory],
    revisions: [revision(2, 'pending-upgrade')],
    rollout: is.rollout('upgrade', 2, { step: 'prune', ...rollout }),
  },
  observed: {
    history: history(entry(1, 'deployed'), entry(2, 'pending-upgrade', { rolloutId: 'rollout' })),
    contents: is.contents(contents),
  },
});
const prunes = (...objects: object[]) => ({ do: 'delete', deletion: { of: 'pruned', objects } });
const prunesNothing = { do: 'go-to-step', step: 'wait' };

is.decisions('proof 4: the new revision does not have the object', [
  ['what it has dropped is pruned', [pruning([old, crd], { crds: [] })], prunes(old, crd)],
  ['what became a hook stays', [pruning([old], { crds: [] }, { hookObjects: [old] })], prunesNothing],
  ['what moved to crds/ stays', [pruning([old, crd], { crds: [{ ...crd, namespace: 'apps' }] })], prunes(old)],
  ['every CRD stays if crds/ is unknown, as in a rollback', [pruning([crd], {})], prunesNothing],
  [
    'nothing is pruned once a person has rolled back',
    [pruning([old], {}), stored(entry(2, 'pending-upgrade'), entry(3, 'deployed'))],
    { do: 'drop-rollout' },
  ],
]);

const depended = (isDeleting: boolean, seconds: number) => ({
  resource: { mayHaveDependants: true },
  state: { deletingSince: ago(seconds) },
  observed: { dependants: [{ name: 'HelmRelease apps/app', isDeleting }] },
});

is.decisions('a dependency', [
  [
    'waits for a dependant that is being deleted',
    [deleted, depended(true, 59)],
    { do: 'end', waiting: { for: /apps\/app, which depends on it/ } },
  ],
  ['for no longer than its timeout', [deleted, depended(true, 60)], uninstalls],
  ['gives one that stays a moment to be deleted too', [deleted, depended(false, 2)], { do: 'end' }],
  ['and then goes', [deleted, depended(false, 3)], uninstalls],
]);
