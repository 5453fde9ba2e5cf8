// Finds helm-controller's flags wherever they are set, and says which ones helmq needs too.
import type { KubeObject } from '../../release/object.ts';
import type { Settings } from '../../settings/settings.ts';
import { type JsonObject, mapsIn, toJson, valueAt } from '../../util/json.ts';
import type { MoveWarning } from '../dialect.ts';

const controller = 'helm-controller';

const gateFlags: Record<string, [flag: string, setting: keyof Settings]> = {
  UseHelm3Defaults: ['--use-helm3-defaults', 'useHelm3Defaults'],
  DefaultToRetryOnFailure: ['--default-to-retry-on-failure', 'defaultToRetryOnFailure'],
  DisableChartDigestTracking: ['--disable-chart-digest-tracking', 'disableChartDigestTracking'],
  AdditiveCELDependencyCheck: ['--additive-cel-dependency-check', 'additiveCelDependencyCheck'],
};

/** They tune helm-controller itself, or ask for what helmq always does. */
const needlessGates = [
  ...['CacheSecretsAndConfigMaps', 'OOMWatch', 'AdoptLegacyReleases', 'DirectSourceFetch', 'ExternalArtifact'],
  ...['CancelHealthCheckOnNewRevision', 'ObjectLevelWorkloadIdentity'],
];

const gateLosses: Record<string, string> = {
  AllowDNSLookups: 'getHostByName gives an empty string in helmq',
  DetectDrift: 'set spec.driftDetection on each release',
  CorrectDrift: 'set spec.driftDetection on each release',
  DisableConfigWatchers: "helmq always upgrades when a release's Secret or ConfigMap changes",
};

export function controllerWarnings(object: KubeObject, settings: Settings): MoveWarning[] {
  const given = flagsIn(object);
  const gates = given.filter(([name]) => name === 'feature-gates').flatMap(([, list]) => list.split(','));
  const states = new Map(gates.map((gate) => gate.split('=') as [string, string | undefined]));
  const enabled = [...states].flatMap(([gate, state]) => (gate && isTrue(state) ? gate : []));
  const { 'default-service-account': account, 'no-cross-namespace-refs': isConfined } = Object.fromEntries(given);
  const flags = [
    ...enabled.flatMap((gate) => {
      const [flag, setting] = Object.hasOwn(gateFlags, gate) ? (gateFlags[gate] ?? []) : [];
      return flag && setting && !settings[setting] ? flag : [];
    }),
    ...(account && account !== settings.defaultServiceAccount ? [`--default-service-account=${account}`] : []),
    ...(isTrue(isConfined) && !settings.noCrossNamespaceRefs ? ['--no-cross-namespace-refs'] : []),
  ];
  const lost = enabled.filter((gate) => !Object.hasOwn(gateFlags, gate) && !needlessGates.includes(gate));
  const warnings: MoveWarning[] = lost.map((gate) => ({
    code: 'controller-flags',
    message: `helmq has no flag for the feature gate ${gate}${Object.hasOwn(gateLosses, gate) ? `: ${gateLosses[gate]}` : ''}`,
  }));
  if (flags.length > 0)
    warnings.unshift({
      code: 'controller-flags',
      message: `to act as ${controller} does, give helmq ${flags.join(' ')}`,
      flags,
    });
  const message = `Flux manages ${controller} itself, and undoes a change by hand: give it the label selector, or remove it, in Git`;
  return isSelfManaged(object) ? [...warnings, { code: 'flux-itself', message }] : warnings;
}

const isTrue = (text?: string): boolean => /^(true|t|1|)$/i.test(text ?? 'false');

const isController = ({ kind, metadata }: KubeObject): boolean => kind === 'Deployment' && metadata.name === controller;

function isSelfManaged(object: KubeObject): boolean {
  if (object.kind === 'FluxInstance') return true;
  const { labels = {}, uid } = object.metadata;
  if (!isController(object)) return false;
  // In a file it is what `flux bootstrap` has committed.
  if (!uid) return labels['app.kubernetes.io/part-of'] === 'flux';
  return Object.keys(labels).some((key) =>
    /^((kustomize|helm)\.toolkit\.fluxcd\.io|fluxcd\.controlplane\.io)\/name$/.test(key),
  );
}

/** In its Deployment, a patch of that, a FluxInstance, or the values of Flux's own charts. */
function flagsIn(object: KubeObject): [name: string, value: string][] {
  const texts = mapsIn(object).flatMap((map) => {
    if (typeof map.patch === 'string' && isAimedAtController(map)) return map.patch;
    if (map.helmController) return toJson(map.helmController);
    const isInstance = 'distribution' in map || 'sync' in map || 'components' in map;
    const tenancy = isInstance && valueAt(map, ['cluster', 'multitenant']) === true;
    const isChartTenancy =
      valueAt(map, ['multitenancy', 'enabled']) === true && /flux2/.test(toJson(object.spec ?? null));
    if (!tenancy && !isChartTenancy) return [];
    const account = valueAt(
      map,
      tenancy ? ['cluster', 'tenantDefaultServiceAccount'] : ['multitenancy', 'defaultServiceAccount'],
    );
    return `--no-cross-namespace-refs --default-service-account=${typeof account === 'string' ? account : 'default'}`;
  });
  const text = [
    isController(object) ? toJson(valueAt(object, ['spec', 'template', 'spec']) ?? null) : '',
    ...texts,
  ].join('\n');
  const uncommented = text.replace(/(^|\s)#.*/g, '');
  return [...uncommented.matchAll(/--([a-z-]+)(?:=([\w=,.-]*))?/g)].map(([, name = '', value = '']) => [name, value]);
}

function isAimedAtController({ target, patch }: JsonObject): boolean {
  const [kind, name, selector] = ['kind', 'name', 'labelSelector'].map((field) => valueAt(target, [field]));
  if (!target) return typeof patch === 'string' && patch.includes(`name: ${controller}`);
  if (kind && kind !== 'Deployment') return false;
  // A name is a regular expression from someone's file, so it is read and not run.
  if (typeof name === 'string') return /helm-controller|\bhelm\b.*\)-controller|^\(?\.[*+]-controller/.test(name);
  return typeof selector === 'string' && /part-of ?=+ ?flux|helm-controller/.test(selector);
}
