import { dirname, resolve, sep } from 'node:path';
import type { Dialect, Inputs } from '../../dialects/dialect.ts';
import { isInScope } from '../../dialects/scope.ts';
import { valueAt } from '../../util/json.ts';
import { groupOf, type KubeObject } from '../../release/object.ts';
import type { ResourceDocument, Resources, Skipped } from '../files/documents.ts';
import { inputsFrom, isOfType } from '../files/inputs.ts';
import { type FileRelease, releasesIn } from '../files/releases.ts';
import { type Inspector, sourcesOnThisMachine } from '../inspection.ts';
import { type Finding, type Note, type ScannedRelease, scanReport, type ScanReport } from './report.ts';
import type { Scan } from './scan.ts';
import { judgeSupport, withOwnChart } from './support.ts';
import { type Substituted, substitute } from './variables.ts';
import { unloadableCharts, warningsOn } from './warnings.ts';

/** The documents that a release may refer to, by name. */
type Catalog = Map<string, (ResourceDocument & Substituted)[]>;

/** Judges each release in files as they lie in a repository: unbuilt, with variables, and with parts missing. */
export async function scanFiles(
  { documents, skipped }: Resources,
  { dialects, namespace, sendsEvents = false, ...given }: Scan,
): Promise<ScanReport> {
  const inspector = { ...given, sources: given.sources ?? sourcesOnThisMachine(given.settings) };
  const patches = patchFiles(documents);
  const isPatch = ({ file }: ResourceDocument): boolean => patches.has(resolve(file));
  const whole = documents.filter((document) => !isPatch(document));
  const catalog = Map.groupBy(
    whole.map((document) => ({ ...document, ...substituted(document.object, dialects) })),
    ({ object }) => object.metadata.name,
  );
  const releases: ScannedRelease[] = [];
  for (const release of releasesIn(documents, dialects, namespace)) {
    const { dialect, document } = release;
    const { apiVersion, kind, metadata } = document.object;
    if (!isInScope(dialect.namespaces, metadata.namespace ?? namespace)) continue;
    const { peer, optIn } = dialect.survey;
    releases.push({
      ...{ apiVersion, kind, namespace: metadata.namespace ?? null, name: metadata.name },
      ...{ file: document.file, line: document.line },
      ...(unjudged(release, isPatch(document)) ?? (await judge(release, catalog, inspector))),
      manager: optIn && dialect.manages(metadata, false) ? 'helmq' : peer,
      takeover: null,
    });
  }
  const warnings = [
    ...warningsOn(documents, dialects, { sendsEvents }),
    ...(await unloadableCharts(dialects, inspector)),
  ];
  return scanReport(releases, warnings, [...skipped, ...misspelt(documents, dialects)]);
}

function substituted(object: KubeObject, dialects: Dialect[]): Substituted {
  const dialect = dialects.find(({ type }) => type.group === groupOf(object.apiVersion));
  return substitute(object, dialect?.survey.literalFields);
}

/** A kind in the wrong case would pass for some other resource, and its release go unlisted. */
function misspelt(documents: ResourceDocument[], dialects: Dialect[]): Skipped[] {
  return documents.flatMap(({ file, line, object: { apiVersion, kind } }) => {
    const meant = dialects.find(
      ({ type }) => type.group === groupOf(apiVersion) && type.kind.toLowerCase() === kind.toLowerCase(),
    )?.type.kind;
    return meant && meant !== kind ? { file, line, reason: 'invalid', message: `write ${kind} as ${meant}` } : [];
  });
}

/** The files that a kustomization lists as patches. */
function patchFiles(documents: ResourceDocument[]): Set<string> {
  const kustomizations = documents.filter(({ object }) => groupOf(object.apiVersion) === 'kustomize.config.k8s.io');
  const paths = kustomizations.flatMap(({ file, object }) =>
    [object.patches, object.patchesStrategicMerge]
      .flat()
      .map((patch) => valueAt(patch, ['path']) ?? patch)
      .filter((path) => typeof path === 'string')
      .map((path) => resolve(dirname(file), path)),
  );
  return new Set(paths);
}

function unjudged({ dialect, resource, document }: FileRelease, isPatch: boolean): Finding | undefined {
  if (isPatch || !resource.metadata.name || dialect.survey.namesChart?.(resource) === false) {
    const message = isPatch ? 'a kustomization lists it as a patch' : 'it lacks a name or a chart, as a patch does';
    return { support: 'fragment', refusals: [], notes: [{ code: 'fragment', message }] };
  }
  if (!document.encrypted) return undefined;
  return { support: 'unknown', refusals: [], notes: [{ code: 'encrypted', message: 'it is encrypted with SOPS' }] };
}

async function judge(release: FileRelease, catalog: Catalog, inspector: Inspector): Promise<Finding> {
  const { dialect, document } = release;
  const { object: resource, names, fields } = substituted(release.resource, [dialect]);
  const lacksNamespace = dialect.type.namespaced && !document.object.metadata.namespace;
  const [variables, variableFields] = [new Set(names), new Set(fields)];

  const read: Inputs['peek'] = (type, namespace, name) => {
    // The namespace that kustomize will give the release is unknown, so any may be its own.
    const isAnywhere = lacksNamespace && namespace === resource.metadata.namespace;
    const candidates = (catalog.get(name) ?? []).filter(
      ({ object }) => isOfType(object, type) && (isAnywhere || (object.metadata.namespace ?? namespace) === namespace),
    );
    const found = nearest(candidates, document.file);
    if (!found) return Promise.resolve(undefined);
    for (const field of found.fields) variableFields.add(`${type.kind} ${field}`);
    if (type.group) for (const variable of found.names) variables.add(variable);
    const object = { ...found.object, metadata: { ...found.object.metadata, namespace } };
    return inputsFrom([{ ...found, object }]).peek(type, namespace, name);
  };
  const apiServer = { url: 'https://kubernetes.default.svc' };
  const inputs = { ...inputsFrom([]), watch: read, peek: read, apiServer };
  const subject = { dialect, resource, inputs };
  const finding = await withOwnChart(await judgeSupport(subject), inspector, subject);

  const refusals = finding.refusals.filter(({ field, message }) => !isDownTo(variableFields, field, message));
  const notes: Note[] = finding.notes.map(({ code, message }) => ({
    code,
    message: code === 'missing-input' ? message.replace(/does not exist$/, 'is in none of these files') : message,
  }));
  if (variables.size > 0)
    notes.push({ code: 'variables', message: `it needs values for ${[...variables].join(', ')}` });
  if (lacksNamespace) notes.push({ code: 'no-namespace', message: 'it has no namespace' });
  const support = finding.support === 'unsupported' && refusals.length === 0 ? 'unknown' : finding.support;
  return { support, refusals, notes };
}

/** Whether a fault may be the stand-in's, and not the real value's. */
function isDownTo(variableFields: Set<string>, field: string | null, message: string): boolean {
  return field !== null && variableFields.has(field) && !/helmq (knows no|does not support)/.test(message);
}

/** Repositories repeat a name for each cluster or app. The one that shares most of its path is the likeliest. */
function nearest<T extends ResourceDocument>(candidates: T[], file: string): T | undefined {
  const own = resolve(file).split(sep);
  const shared = (candidate: T): number => {
    const parts = resolve(candidate.file).split(sep);
    const differsAt = own.findIndex((part, index) => part !== parts[index]);
    return differsAt < 0 ? own.length : differsAt;
  };
  return candidates.toSorted((a, b) => shared(a) - shared(b)).at(-1);
}
