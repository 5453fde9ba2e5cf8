import { type Case, configMap, deployment, hook, inSteps, object, type Step } from '../../support/parity/case.ts';

const policy = (value: string) => ({ annotations: { 'helm.sh/resource-policy': value } });
const main = configMap('main', { by: 'chart' });

const existing =
  (found: (namespace: string) => { metadata: object }): Step['before'] =>
  (cluster, namespace) => {
    const { metadata, ...rest } = found(namespace);
    return cluster.apply({ ...rest, metadata: { ...metadata, namespace } });
  };

const marks = (name: string, namespace: string) => ({
  labels: { 'app.kubernetes.io/managed-by': 'Helm' },
  annotations: { 'meta.helm.sh/release-name': name, 'meta.helm.sh/release-namespace': namespace },
});

const edit =
  (name: string, change: object): Step['before'] =>
  (cluster, namespace) =>
    cluster.patch(configMap(name, {}, { namespace }), change);

const unmarked = { metadata: { annotations: null, labels: null } };
const takeOwnership = { spec: { takeOwnership: true }, flags: ['--take-ownership'] };
const createNamespace = { spec: { createNamespace: true }, flags: ['--create-namespace'] };
const policies = ['keep', 'Keep', ' keep ', 'delete', ''].map((value, index) =>
  configMap(`p${index}`, {}, policy(value)),
);

/** Whose an object is, and when it is deleted. */
export const ownership: Record<string, Case> = {
  'policies-at-uninstall': inSteps({ renders: policies }),
  'policies-at-upgrade': inSteps({ renders: policies }, { renders: [] }),
  'policy-on-a-list': inSteps({
    renders: [{ apiVersion: 'v1', kind: 'List', metadata: policy('keep'), items: [main] }],
  }),
  'policy-added-and-removed': inSteps(
    { renders: [configMap('gains'), configMap('loses', {}, policy('keep'))] },
    { renders: [configMap('gains', {}, policy('keep')), configMap('loses')] },
  ),
  'policy-set-by-hand': inSteps(
    { renders: [main] },
    { renders: [], before: edit('main', { metadata: policy('keep') }) },
  ),
  'kept-and-back': inSteps(
    { renders: [configMap('kept', { old: '1' }, policy('keep'))] },
    { renders: [] },
    { renders: [configMap('kept', { new: '3' })] },
  ),
  'exists-unowned': inSteps({
    renders: [configMap('a-first'), main],
    before: existing(() => configMap('main')),
    refused: /ConfigMap \S+main exists and cannot be imported/,
  }),
  'exists-in-another-release': inSteps(
    { renders: [configMap('a-first')] },
    {
      renders: [main],
      before: existing((namespace) => configMap('main', {}, marks('other', namespace))),
      refused: /belongs to the release \S+other/,
    },
  ),
  'exists-marked': inSteps({
    renders: [main],
    before: existing((namespace) => configMap('main', { theirs: 'stays' }, marks('case', namespace))),
  }),
  'taken-over': {
    ...inSteps({ renders: [main], before: existing(() => configMap('main', { theirs: 'stays' })) }, { renders: [] }),
    ...takeOwnership,
  },
  'taken-over-in-conflict': {
    ...inSteps({
      renders: [main],
      before: existing((namespace) => configMap('main', { by: 'them', theirs: 'stays' }, marks('other', namespace))),
      fallsBack: /ConfigMap \S+main.*\.data\.by/s,
    }),
    ...takeOwnership,
  },
  'marks-removed-by-hand': inSteps(
    { renders: [main, configMap('dropped')] },
    {
      renders: [main],
      before: (cluster, namespace) =>
        Promise.all(['main', 'dropped'].map((name) => edit(name, unmarked)?.(cluster, namespace))),
    },
  ),
  'deleted-by-hand': inSteps(
    { renders: [main, configMap('dropped')] },
    {
      renders: [main],
      before: (cluster, namespace) =>
        Promise.all(['main', 'dropped'].map((name) => cluster.delete(configMap(name, {}, { namespace })))),
    },
  ),
  'was-a-hook': inSteps(
    { renders: [configMap('main', {}, hook('pre-install'))] },
    { renders: [main], refused: /exists and cannot be imported/ },
  ),
  'also-a-hook': inSteps(
    { renders: [main, configMap('main', { by: 'hook' }, hook('pre-install,post-upgrade'))] },
    { renders: [main, configMap('main', { by: 'hook' }, hook('pre-install,post-upgrade'))] },
  ),
  'hook-patches-an-object': inSteps({
    renders: [
      object('apps/v1', 'Deployment', 'app', { spec: { minReadySeconds: 1 } }, hook('post-install', 'hook-failed')),
    ],
    before: existing(() => deployment()),
  }),
  'namespace-created': { ...inSteps({ renders: [main] }), ...createNamespace },
  'namespace-created-and-rendered': {
    ...inSteps({
      renders: [
        object('v1', 'Namespace', '{{ .Release.Namespace }}', {}, { labels: { by: 'chart' }, ...policy('keep') }),
        object('v1', 'ServiceAccount', 'default', { automountServiceAccountToken: false }, policy('keep')),
      ],
    }),
    ...createNamespace,
  },
};
