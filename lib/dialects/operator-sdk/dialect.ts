import type { KubeClient } from '../../kube/client.ts';
import { buildCrd, openObject } from '../../kube/crds.ts';
import type { KubeObject, ResourceType } from '../../release/object.ts';
import { matchesLabels } from '../../release/selector.ts';
import { namespacesSchema, type Settings } from '../../settings/settings.ts';
import type { Dialect, Survey } from '../dialect.ts';
import { quietRules, ruleKinds } from '../metric-rules.ts';
import { isInScope, watchedNamespaces } from '../scope.ts';
import { prefix, readRemoval, readSpec } from './spec.ts';
import { showsInstall, status } from './status.ts';
import { naming, overridesOf, readWatches, type Watch } from './watches-file.ts';
import { ReleaseError } from '../../failures/failure.ts';

const finalizer = `${prefix}/uninstall-release`;
export const operatorSdkFinalizers = [finalizer, 'uninstall-helm-release'];

const survey = { peer: 'operator-sdk', optIn: false };

/** One dialect for each entry of the watches.yaml that the settings name. */
export async function operatorSdkDialects(settings: Settings, kube?: KubeClient): Promise<Dialect[]> {
  const file = settings.watches;
  if (file === undefined) return [];
  const { error } = namespacesSchema.safeParse(settings.watchNamespace ?? '');
  if (error) throw new Error(`WATCH_NAMESPACE: ${error.issues[0]?.message}`);
  const namespaces = watchedNamespaces(settings);
  const dialects = readWatches(file).map(async (watch): Promise<Dialect> => {
    const overrides = naming(`${file}: ${watch.kind}`, () => overridesOf(watch, process.env));
    const type = await typeOf(watch, kube);
    return {
      ...dialectOf(type, settings, watch.chartName),
      crds: () => [crdFor(type, watch)],
      survey: surveyOf(watch),
      namespaces: type.namespaced ? namespaces : undefined,
      manages: ({ namespace, labels }) => isInScope(namespaces, namespace) && matchesLabels(watch.selector, labels),
      readSpec: (resource) => new Promise((resolve) => resolve(readSpec(resource, watch, overrides, settings))),
    };
  });
  return Promise.all(dialects);
}

function surveyOf({ kind, chart }: Watch): Survey {
  const controller = `${kind.toLowerCase()}-controller"`;
  return {
    ...survey,
    chart: { field: 'chart', origin: { type: 'folder', path: chart } },
    surroundings: ruleKinds,
    warnings: (object) =>
      quietRules(object, "the operator's metrics", (expression) => expression.includes(`controller="${controller}`)),
  };
}

/** All that needs no watches.yaml, which is enough to let go of a release. */
export function dialectOf(type: ResourceType, settings: Settings, chartName = ''): Dialect {
  return {
    type,
    referencedTypes: [],
    finalizer,
    peerFinalizers: operatorSdkFinalizers,
    crds: () => [],
    survey,
    namesReleaseAfterResource: true,
    showsInstall: (resource, release) => showsInstall(resource, release, chartName),
    manages: () => true,
    isSuspended: () => false,
    requests: () => ({}),
    readRemoval: (resource) => readRemoval(resource, settings),
    readSpec: () => Promise.reject(new ReleaseError('Blocked', `no watches.yaml has ${type.kind}`, { step: 'spec' })),
    status,
  };
}

/** The file gives neither plural nor scope. Until the server has the CRD, they are those that a scaffold would choose. */
async function typeOf({ group, version, kind }: Watch, kube?: KubeClient): Promise<ResourceType> {
  const served = await kube?.typeInGroup(group, kind);
  return { group, version, kind, plural: served?.plural ?? pluralOf(kind), namespaced: served?.namespaced ?? true };
}

function pluralOf(kind: string): string {
  const word = kind.toLowerCase();
  if (/(s|x|z|ch|sh)$/.test(word)) return `${word}es`;
  return `${word.replace(/([^aeiou])y$/, '$1ie')}s`;
}

function crdFor(type: ResourceType, { chartName }: Watch): KubeObject {
  const ready = '.status.conditions[?(@.type=="Ready")]';
  return buildCrd({
    type,
    hasStatus: true,
    schema: {
      type: 'object',
      description: `A release of the chart ${chartName} that helmq keeps installed.`,
      properties: {
        spec: openObject("The chart's values."),
        status: openObject('The Ready condition says how the release is doing, and why.'),
      },
    },
    columns: [
      { name: 'Ready', type: 'string', jsonPath: `${ready}.status` },
      { name: 'Reason', type: 'string', jsonPath: `${ready}.reason` },
      { name: 'Message', type: 'string', jsonPath: `${ready}.message`, priority: 1 },
    ],
  });
}
