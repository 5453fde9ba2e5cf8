import type { KubeObject } from '../../release/object.ts';
import { helmPolicies } from '../../release/policies.ts';
import type { ApplyPolicy, FailurePolicy, ReleaseSpec, Removal } from '../../release/spec.ts';
import type { Settings } from '../../settings/settings.ts';
import type { Inputs } from '../dialect.ts';
import { actorFor, checkedTarget, parseFields, validFields, withoutBlanks } from '../fields.ts';
import { readAnnotations, unknownAnnotations } from './annotations.ts';
import { type ChartFields, chartSchema, configSchema, helmChartConfigs } from './schema.ts';
import { chartSource } from './source.ts';
import { fileLayers, setLayers } from './values.ts';

const jobFields = ['jobImage', 'podSecurityContext', 'securityContext', 'bootstrap'] as const;
const applyMethods = { true: 'server', false: 'client', auto: 'auto' } as const;
const driftOptOut = { paths: [''], target: { annotationSelector: 'helmq.dev/drift=off' } };

export function readRemoval(resource: KubeObject, settings: Settings): Removal {
  const { name, namespace = '' } = resource.metadata;
  const { targetNamespace = namespace, driver = 'secret', timeout } = validFields(chartSchema, resource.spec);
  return {
    target: { name, namespace: targetNamespace, storageNamespace: targetNamespace, driver },
    actor: actorFor('helm', namespace, settings),
    uninstall: { ...helmPolicies(timeout || undefined).uninstall, wait: true, ignoreFailures: true },
  };
}

export async function readSpec(resource: KubeObject, inputs: Inputs, settings: Settings): Promise<ReleaseSpec> {
  const { metadata } = resource;
  const namespace = metadata.namespace ?? '';
  const fields = parseFields(chartSchema, withoutBlanks(resource.spec), 'spec');
  const annotations = readAnnotations(metadata);
  const { drift = 'off', rollback = false, wait = rollback } = annotations;
  const configObject = await inputs.watch(helmChartConfigs, namespace, metadata.name);
  const config = parseFields(configSchema, withoutBlanks(configObject?.spec), 'HelmChartConfig spec');
  const { target, actor, uninstall } = readRemoval(resource, settings);

  // The stock CRD writes `reinstall` into every HelmChartConfig, where it would undo the chart's own choice.
  const configPolicy =
    config.failurePolicy === 'reinstall' && !(await inputs.ownsCrd(helmChartConfigs))
      ? undefined
      : config.failurePolicy;
  const onFailure = failurePolicy(configPolicy ?? fields.failurePolicy, fields.backOffLimit);
  const method = applyMethods[config.serverSide ?? fields.serverSide ?? 'auto'];
  const shared: Partial<ApplyPolicy> & { forceConflicts: boolean; takeOwnership: boolean } = {
    method,
    wait,
    waitForJobs: wait,
    strictFields: method !== 'client',
    forceConflicts: config.forceConflicts ?? fields.forceConflicts ?? false,
    takeOwnership: fields.takeOwnership ?? false,
  };
  const helm = helmPolicies(fields.timeout || undefined);
  const unused = jobFields.filter((field) => fields[field]);
  const notes = unused.length > 0 ? [`helmq runs no Job, so these have no effect: ${unused.join(', ')}`] : [];
  const unknown = unknownAnnotations(metadata);
  // As after `helm upgrade --rollback-on-failure`, the release then stays as it was, unless retries are asked for.
  const rollingBack = {
    retries: Math.min(onFailure.retries, fields.backOffLimit ?? 0),
    remedy: 'rollback',
    remedyLast: true,
  } as const;
  return {
    ...helm,
    target: checkedTarget(target),
    actor,
    chart: await chartSource(fields, namespace, inputs, annotations['aws-login']),
    values: [
      ...(await fileLayers(fields, metadata, inputs)),
      ...(await fileLayers(config, metadata, inputs, 'HelmChartConfig ')),
      ...setLayers(fields.set),
    ],
    install: {
      ...helm.install,
      ...shared,
      ...(annotations['skip-crds'] && { crds: 'skip' }),
      onFailure,
      createNamespace: fields.createNamespace ?? false,
    },
    // `reinstall` is a default that few have chosen, so it never costs a release that has been deployed.
    upgrade: {
      ...helm.upgrade,
      ...shared,
      onFailure: { ...onFailure, ...(rollback ? rollingBack : { remedy: 'none' }) },
    },
    rollback: rollback ? { ...helm.rollback, wait, method, forceConflicts: shared.forceConflicts } : helm.rollback,
    uninstall,
    drift: drift === 'off' ? undefined : { repair: drift === 'repair', ignore: [driftOptOut] },
    notes: unknown.length > 0 ? [...notes, `helmq knows no such annotation: ${unknown.join(', ')}`] : notes,
    digestedAs: { notes },
  };
}

function failurePolicy(policy: ChartFields['failurePolicy'] = 'reinstall', backOffLimit = 1000): FailurePolicy {
  return {
    retries: policy === 'abort' ? 0 : backOffLimit,
    remedy: policy === 'reinstall' ? 'uninstall' : 'none',
    remedyLast: false,
    deadLetterAfter: 3,
    ignoreTestFailures: false,
  };
}
