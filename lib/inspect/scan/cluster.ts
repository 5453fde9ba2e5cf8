import pMap from 'p-map';
import { heldFinalizers, ownFinalizer } from '../../dialects/dialect.ts';
import { isInScope } from '../../dialects/scope.ts';
import type { KubeClient } from '../../kube/client.ts';
import { ignoring } from '../../kube/error.ts';
import { clusterInputs } from '../../reconcile/references.ts';
import { RecordStore } from '../../records/store.ts';
import { formatKey } from '../../release/key.ts';
import { apiVersionOf, describeObject, refOf, typeName } from '../../release/object.ts';
import { Inspection, sourcesOnThisMachine, type Subject } from '../inspection.ts';
import { type Finding, type Note, type ScannedRelease, scanReport, type ScanReport } from './report.ts';
import type { Scan } from './scan.ts';
import { judgeSupport, withOwnChart } from './support.ts';
import { laterChanges, takeoverOf } from './takeover.ts';
import { unloadableCharts, warningsInCluster } from './warnings.ts';

export interface ClusterScan extends Scan {
  kube: KubeClient;
  /** Whether to fetch and render each chart, to see what taking its release over would change. */
  render: boolean;
}

const releasesAtOnce = 4;

/** Judges each release of a cluster, with or without helmq. Its client refuses every request but a GET. */
export async function scanCluster(scan: ClusterScan): Promise<ScanReport> {
  const { settings } = scan;
  const kube = scan.kube.scoped({
    beforeWrite() {
      throw new Error('a scan only reads');
    },
  });
  const inspector = { ...scan, kube, sources: scan.sources ?? sourcesOnThisMachine(settings) };
  const subjects = await listSubjects(inspector);
  const byRelease = Map.groupBy(subjects, helmReleaseOf);

  const scanOne = async (subject: Subject): Promise<ScannedRelease> => {
    const { apiVersion, kind, metadata } = subject.resource;
    const manager = managerOf(subject);
    const [isRendered, fresh] = [scan.render && manager !== 'helmq', { ...subject, state: undefined }];
    const judged = unservedVersion(subject) ?? (await judgeSupport(subject));
    const { support, refusals, notes } = isRendered ? await withOwnChart(judged, inspector, fresh) : judged;
    const takeover =
      isRendered && support !== 'unsupported' ? await takeoverOf(new Inspection(inspector, fresh)) : null;
    return {
      ...{ apiVersion, kind, namespace: metadata.namespace ?? null, name: metadata.name, file: null, line: null },
      ...{ support, refusals, notes: [...notes, ...rivalNotes(subject, byRelease), ...laterChanges(takeover)] },
      ...{ manager, takeover },
    };
  };
  const inUse = [...new Set(subjects.map(({ dialect }) => dialect))];
  const warnings = [
    ...(await warningsInCluster(kube, inUse, { sendsEvents: scan.sendsEvents ?? false })),
    ...(await unloadableCharts(scan.dialects, inspector)),
  ];
  return scanReport(await pMap(subjects, scanOne, { concurrency: releasesAtOnce }), warnings);
}

async function listSubjects({ kube, settings, dialects, namespace }: ClusterScan): Promise<Subject[]> {
  const records = await new RecordStore(kube, settings.systemNamespace).list().catch(ignoring(403, 404));
  const states = new Map(records?.map(({ record }) => [formatKey(record.key), record.state]));
  const inputs = clusterInputs(kube);
  const subjects: Subject[] = [];
  for (const dialect of dialects) {
    const { group, kind } = dialect.type;
    const type = (await kube.typeOf(apiVersionOf(dialect.type), kind)) ?? (await kube.typeInGroup(group, kind));
    for (const resource of type ? await kube.list({ type, namespace }) : []) {
      if (!isInScope(dialect.namespaces, resource.metadata.namespace)) continue;
      const key = { type: typeName(dialect.type), namespace: '', ...resource.metadata };
      subjects.push({ dialect, resource, inputs, state: states.get(formatKey(key)) });
    }
  }
  const order = ({ resource: { metadata } }: Subject): string => `${metadata.namespace} ${metadata.name}`;
  return subjects.sort((a, b) => order(a).localeCompare(order(b)));
}

function unservedVersion({ dialect, resource }: Subject): Finding | undefined {
  const needed = apiVersionOf(dialect.type);
  if (resource.apiVersion === needed) return undefined;
  const message = `helmq reads ${needed}, which the cluster's CRD does not serve`;
  return { support: 'unsupported', refusals: [{ field: 'apiVersion', message }], notes: [] };
}

/** A controller that serves a resource puts its finalizer on it. */
function managerOf({ dialect, resource, state }: Subject): string {
  if (state) return state.hold === 'disowned' ? 'none' : 'helmq';
  const held = heldFinalizers(dialect, resource.metadata);
  if (held.includes(ownFinalizer)) return 'helmq';
  return held.length > 0 ? dialect.survey.peer : 'none';
}

function helmReleaseOf({ dialect, resource }: Subject): string {
  const { storageNamespace, name } = dialect.readRemoval(resource).target;
  return `${storageNamespace}/${name}`;
}

function rivalNotes(subject: Subject, byRelease: Map<string, Subject[]>): Note[] {
  const release = helmReleaseOf(subject);
  const rivals = (byRelease.get(release) ?? []).filter((other) => other !== subject);
  return rivals.map(({ resource }) => ({
    code: 'shared-release',
    message: `${describeObject(refOf(resource))} also names the Helm release ${release}, and only one can have it`,
  }));
}
