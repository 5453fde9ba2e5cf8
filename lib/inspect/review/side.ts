// One of the two states of a repository that a review compares.
import { existsSync } from 'node:fs';
import { realpath } from 'node:fs/promises';
import { relative, resolve, sep } from 'node:path';
import type { Dialect, Inputs } from '../../dialects/dialect.ts';
import { loadDialects } from '../../dialects/dialects.ts';
import type { ChartSource } from '../../release/chart.ts';
import { identityOf, type KubeObject, refOf } from '../../release/object.ts';
import type { Settings } from '../../settings/settings.ts';
import type { Tree } from '../../sources/chart/folder.ts';
import { treeOfCheckout } from '../../sources/chart/trees.ts';
import { secretStrings } from '../../values/scrub.ts';
import { type Checkout, ClusterFiles } from '../checkout/cluster.ts';
import { bootstrapSource, entriesOf, type Entry, layoutOf } from '../checkout/entries.ts';
import type { Applied, Unit } from '../checkout/unit.ts';
import { isCiphertext } from '../checkout/variables.ts';
import type { ResourceDocument } from '../files/documents.ts';
import { inputsFrom } from '../files/inputs.ts';
import { releasesIn } from '../files/releases.ts';
import type { Subject } from '../inspection.ts';

export interface Place {
  root: string;
  /** From the root, and empty for the root itself. */
  folder: string;
}

export interface Side extends Place {
  tree: Tree;
  clusters: ClusterFiles[];
  releases: SideRelease[];
}

export interface SideRelease {
  id: string;
  cluster: ClusterFiles;
  document: Applied;
  subject: Subject;
  /** Those of the repository that its inputs have been read from so far. */
  read: Set<ResourceDocument & Partial<Applied>>;
  side: Pick<Side, 'tree'>;
}

export interface SideOptions extends Omit<Checkout, 'tree'> {
  settings: Settings;
  /** Of a resource that names none. */
  namespace?: string;
}

const ownUrl = 'https://repository.invalid';

/** Flux's operator makes this source itself, so no file has it. */
const bootstrapStandIn: ResourceDocument = {
  ...{ file: '', line: 0, encrypted: false },
  object: {
    apiVersion: 'source.toolkit.fluxcd.io/v1',
    kind: 'GitRepository',
    metadata: { name: bootstrapSource },
    spec: { url: ownUrl },
  },
};

export async function placeIn(root: string, folder: string): Promise<Place> {
  return { root, folder: relative(root, await realpath(folder)).replaceAll(sep, '/') };
}

export async function readSides(before: Place, after: Place, options: SideOptions): Promise<[Side, Side]> {
  const [oldTree, newTree] = [treeOfCheckout(before.root), treeOfCheckout(after.root)];
  const [old, next] = [await layoutOf(oldTree, before.folder), await layoutOf(newTree, after.folder)];
  const settings = settingsBefore(options.settings, before, after);
  return [
    await readSide({ ...before, tree: oldTree }, entriesOf(old, next), { ...options, settings }),
    await readSide({ ...after, tree: newTree }, entriesOf(next, old), options),
  ];
}

async function readSide(place: Place & { tree: Tree }, entries: Entry[], options: SideOptions): Promise<Side> {
  const { tree } = place;
  const dialects = await loadDialects(options.settings);
  const clusters: ClusterFiles[] = [];
  for (const entry of entries) clusters.push(await ClusterFiles.read({ ...options, tree }, entry));
  const found = clusters.map((cluster) => {
    const releases = releasesIn(cluster.objects, dialects, options.namespace);
    return { cluster, releases, ids: new Set(releases.map(({ resource }) => identityOf(refOf(resource)))) };
  });
  const releases = found.flatMap(({ cluster, releases: own, ids }) => {
    // Sources and values may have a folder of their own. One that has the same releases is another cluster's.
    const beside = found.filter((other) => other.cluster !== cluster && other.ids.isDisjointFrom(ids));
    const all = [
      bootstrapStandIn,
      ...beside.flatMap((other) => other.cluster.objects),
      ...cluster.objects,
      ...options.extras,
    ];
    const byName = Map.groupBy(all.map(withEncryption), ({ object }) => object.metadata.name);
    return own.map(({ dialect, resource, document }): SideRelease => {
      const read: SideRelease['read'] = new Set();
      const subject = {
        dialect: withOwnCharts(dialect, cluster, place),
        resource,
        inputs: notingReads(all, byName, read),
      };
      return { id: identityOf(refOf(resource)), cluster, document: document as Applied, subject, read, side: { tree } };
    });
  });
  return { ...place, clusters, releases };
}

/** A Secret that kustomize makes of an encrypted file has no mark of SOPS itself. */
function withEncryption<T extends ResourceDocument>(document: T): T {
  return secretStrings(document.object).some(isCiphertext) ? { ...document, encrypted: true } : document;
}

function notingReads(
  all: ResourceDocument[],
  byName: Map<string, ResourceDocument[]>,
  read: SideRelease['read'],
): Inputs {
  const peek: Inputs['peek'] = (type, namespace, name) => {
    const isIt = ({ object }: { object: KubeObject }): boolean =>
      object.kind === type.kind && (object.metadata.namespace ?? namespace) === namespace;
    const named = byName.get(name) ?? [];
    const document = named.findLast(isIt);
    if (document) read.add(document);
    return inputsFrom(named).peek(type, namespace, name);
  };
  return { ...inputsFrom(all), watch: peek, peek, apiServer: undefined };
}

/** A chart in the repository itself is read from the side's own files. */
function withOwnCharts(dialect: Dialect, cluster: ClusterFiles, { root }: Place): Dialect {
  const inCheckout = (chart: ChartSource): ChartSource => {
    const { origin } = chart;
    if (origin.type !== 'git' || origin.ref.commit || origin.ref.tag || origin.ref.semver) return chart;
    if (origin.url !== ownUrl && !cluster.isOwnUrl(origin.url)) return chart;
    return { ...chart, origin: { type: 'checkout', root, path: origin.path }, needsPeer: undefined };
  };
  return {
    ...dialect,
    async readSpec(resource, inputs) {
      const spec = await dialect.readSpec(resource, inputs);
      return { ...spec, chart: inCheckout(spec.chart) };
    },
  };
}

/** The settings for the old side, whose own copy counts of a watches.yaml that is in the repository. */
function settingsBefore(settings: Settings, before: Place, after: Place): Settings {
  const inner = settings.watches && relative(after.root, resolve(settings.watches));
  const old = inner && !inner.startsWith('..') ? resolve(before.root, inner) : undefined;
  return old && existsSync(old) ? { ...settings, watches: old } : settings;
}

export function lineage(unit: Unit): Unit[] {
  return unit.parent ? [unit, ...lineage(unit.parent)] : [unit];
}

/** Whether an object of the old side is missing from the new one only because something there could not be built. */
export function isHiddenByFault({ unit }: Applied, { folder }: ClusterFiles, after: Side): boolean {
  const cluster = after.clusters.find((other) => other.folder === folder);
  const faulty = cluster?.units.filter(({ fault }) => fault) ?? [];
  const ids = new Set([...faulty.map(({ id }) => id), ...(cluster?.unfollowed.keys() ?? [])]);
  // A broken file at the top may be the one that led to all the rest.
  return faulty.some(({ parent }) => !parent && unit.parent) || lineage(unit).some(({ id }) => ids.has(id));
}
