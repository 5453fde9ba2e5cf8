import { sha256 } from '../../util/json.ts';
import type { ChartSource } from '../../release/chart.ts';
import type { KubeObject, ObjectMeta } from '../../release/object.ts';
import type { PostRender, ReleaseSpec, ReleaseTarget, Removal } from '../../release/spec.ts';
import type { Settings } from '../../settings/settings.ts';
import type { Inputs } from '../dialect.ts';
import { actorFor, checkedTarget, parseFields, validFields, withoutBlanks } from '../fields.ts';
import { configDigest, postRenderDigests } from './digests.ts';
import { checkCel } from './expressions.ts';
import type { Memo } from './history.ts';
import { originLabels } from './kinds.ts';
import { policiesOf, uninstallPolicy } from './policies.ts';
import { type ReleaseFields, releaseSchema } from './schema.ts';
import { chartSource } from './source.ts';
import { statusOf } from './stored-status.ts';
import { readValues } from './values.ts';

const maxNameLength = 53;
const maxLabelLength = 63;

export async function readSpec(resource: KubeObject, inputs: Inputs, settings: Settings): Promise<ReleaseSpec> {
  const { metadata } = resource;
  const namespace = metadata.namespace ?? '';
  const fields = parseFields(releaseSchema, withoutBlanks(resource.spec), 'spec');
  const target = checkedTarget(targetOf(metadata, fields));
  await checkCel(fields);
  const policies = policiesOf(fields, settings);
  const { chart, unused } = await chartSource(resource, fields, { inputs, settings });
  const values = await readValues(fields, namespace, inputs);
  const idle = unusedFields(fields, { ...policies, chart });
  const onceIdle = fields.waitStrategy?.name === 'legacy' ? ['spec.waitStrategy'] : [];
  const memo: Memo = {
    config: configDigest(values.merged),
    ...postRenderDigests(fields),
    oci: hasDigestRevision(fields, chart) || undefined,
  };
  return {
    ...policies,
    target,
    actor: actorFor('helm-controller', namespace, settings, fields.serviceAccountName),
    chart: { ...chart, skipSchemas: !policies.install.validateValues && !policies.upgrade.validateValues },
    values: values.layers,
    postRender: postRenderOf(metadata, fields, settings),
    crdFolder: { labels: originOf(metadata), definitionsOnly: true },
    intervalMs: fields.interval,
    notes: notesOn([...idle, ...unused]),
    digestedAs: {
      notes: notesOn([...idle, ...onceIdle, ...unused]),
      upgrade: fields.upgrade?.crds ? policies.upgrade : { ...policies.upgrade, crds: 'skip' },
    },
    memo,
  };
}

export function readRemoval(resource: KubeObject, settings: Settings): Removal {
  const { metadata } = resource;
  const fields = validFields(releaseSchema, resource.spec);
  const { history: [last] = [], storageNamespace } = statusOf(resource);
  // Flux may not have caught up with the spec, and what is to go is what it installed.
  const installed = metadata.deletionTimestamp && last && storageNamespace;
  return {
    target: {
      ...targetOf(metadata, fields),
      ...(installed && { name: last.name, namespace: last.namespace, storageNamespace }),
    },
    actor: actorFor('helm-controller', metadata.namespace ?? '', settings, fields.serviceAccountName),
    uninstall: uninstallPolicy(fields),
    skipHooksField: 'spec.uninstall.disableHooks',
  };
}

function targetOf({ name, namespace = '' }: ObjectMeta, fields: ReleaseFields): ReleaseTarget {
  const { releaseName, targetNamespace, storageNamespace = namespace } = fields;
  return {
    name: shortened(releaseName ?? (targetNamespace ? `${targetNamespace}-${name}` : name), maxNameLength),
    namespace: targetNamespace ?? namespace,
    storageNamespace,
    driver: 'secret',
  };
}

function shortened(name: string, limit: number): string {
  return name.length <= limit ? name : `${name.slice(0, limit - 13)}-${sha256(name).slice(0, 12)}`;
}

function originOf({ name, namespace }: ObjectMeta): Record<string, string> {
  return originLabels({ name: shortened(name, maxLabelLength), namespace });
}

function postRenderOf(metadata: ObjectMeta, fields: ReleaseFields, settings: Settings): PostRender {
  const { postRenderers = [], commonMetadata = {} } = fields;
  const strategy = fields.postRenderStrategy ?? (settings.useHelm3Defaults ? 'nohooks' : 'combined');
  return {
    kustomizations: postRenderers.map(({ kustomize = {} }) => kustomize),
    labels: { ...commonMetadata.labels, ...originOf(metadata) },
    annotations: commonMetadata.annotations ?? {},
    hooks: strategy === 'nohooks' ? 'skip' : strategy,
  };
}

/** Flux then keeps the digest in the release's history. */
function hasDigestRevision({ chartRef }: ReleaseFields, { origin }: ChartSource): boolean {
  if (chartRef?.kind !== 'ExternalArtifact') return chartRef?.kind === 'OCIRepository';
  return origin.type === 'artifact' && 'revision' in origin.ref && origin.ref.revision.includes(':');
}

function notesOn(idleFields: string[]): string[] {
  return idleFields.length > 0 ? [`these have no effect in helmq: ${idleFields.join(', ')}`] : [];
}

function unusedFields(fields: ReleaseFields, { install, chart }: Pick<ReleaseSpec, 'install' | 'chart'>): string[] {
  const hasHelmChart = chart.needsPeer && fields.chart?.spec.sourceRef.kind === 'HelmRepository';
  const candidates = {
    'spec.chart.metadata': !hasHelmChart && Object.keys(fields.chart?.metadata ?? {}).length > 0,
    'spec.healthCheckExprs': install.legacyWait && fields.healthCheckExprs?.length,
    'spec.persistentClient': fields.persistentClient === false,
    'spec.rollback.recreate': fields.rollback?.recreate,
  };
  return Object.entries(candidates).flatMap(([field, isSet]) => (isSet ? field : []));
}
