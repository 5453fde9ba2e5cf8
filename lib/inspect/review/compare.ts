import { messageOf, ReleaseError } from '../../failures/failure.ts';
import { describeObject, type KubeObject, refOf, typeName } from '../../release/object.ts';
import { isSameRelease, releaseName } from '../../release/spec.ts';
import { outlastsUpgrade } from '../../rollout/objects/marks.ts';
import { sameJson } from '../../util/json.ts';
import { counted, oneLine, shortened } from '../../util/text.ts';
import { Secrets } from '../../values/secrets.ts';
import { explainError } from '../explain.ts';
import type { Explanation } from '../explanation.ts';
import type { Inspector } from '../inspection.ts';
import { type Change, changeBetween } from '../preview/change.ts';
import { nextRevision } from '../preview/next-revision.ts';
import { type Paired, type Twice, withoutRandom } from '../preview/random.ts';
import { identityView, type IdentityView } from '../preview/views.ts';
import type { RenderedObject } from '../trace/evidence.ts';
import { type Deletion, isPrecious, reasonToStay } from './deletions.ts';
import { locate, type Location } from './locate.ts';
import { type Reading, readRelease, renderObjects } from './render-side.ts';
import type { Side, SideRelease } from './side.ts';

export interface ReviewedRelease extends Location {
  identity: IdentityView;
  /** `HelmRelease apps/web` */
  title: string;
  /** The folder of its cluster or overlay. */
  cluster: string;
  /** With `reinstall`, the old release is uninstalled first. With `none`, its resource stays although its file is gone. */
  action: 'install' | 'upgrade' | 'reinstall' | 'uninstall' | 'none';
  /** Name and version. */
  chart: { before?: string; after?: string };
  changes: Change[];
  deletions: Deletion[];
  limits: string[];
  /** Its inputs have changed in a way that no render here can show. */
  isUnseen?: boolean;
  failure?: Explanation;
}

interface Sides<T> {
  before?: T;
  after?: T;
}

/** Undefined if its inputs are equal. A release's failure is a result. */
export async function compareRelease(
  releases: Sides<SideRelease>,
  newSide: Side,
  inspector: Inspector,
): Promise<ReviewedRelease | undefined> {
  const secrets = new Secrets();
  const before = releases.before && (await readRelease(releases.before, inspector, secrets));
  const after = releases.after && (await readRelease(releases.after, inspector, secrets));
  const main = after ?? before;
  if (!main || before?.digest === after?.digest) return undefined;

  const { inspection, release } = main;
  const { mask, limits } = inspection;
  const { dialect, resource } = release.subject;
  const key = {
    type: typeName(dialect.type),
    namespace: mask(resource.metadata.namespace ?? ''),
    name: mask(resource.metadata.name),
  };
  const named = {
    identity: identityView(key, resource.kind),
    title: mask(describeObject(refOf(resource))),
    cluster: release.cluster.folder,
  };
  const result: Omit<ReviewedRelease, keyof Location | 'limits'> = {
    ...{ ...named, chart: {}, changes: [], deletions: [] },
    action: !after ? 'uninstall' : before ? 'upgrade' : 'install',
  };
  const staying = !after && reasonToStay(release.document, release.cluster, newSide);
  if (staying) limits.add(`it stays installed, because ${staying}`);
  if (dialect.isSuspended(resource))
    limits.add(`it is suspended, so ${after ? 'nothing changes until it is resumed' : 'its release stays installed'}`);
  if (staying || (!after && dialect.isSuspended(resource))) result.action = 'none';
  else {
    await fillIn(result, { before, after }, main).catch(async (error: unknown) => {
      result.failure = {
        ...(await explainError(inspection, error)),
        release: result.title,
        action: before ? 'upgrade' : 'install',
      };
    });
  }
  return { ...result, ...(await locate(release, result.failure)), limits: [...limits].map(mask) };
}

type Result = Pick<ReviewedRelease, 'action' | 'chart' | 'changes' | 'deletions' | 'isUnseen' | 'title' | 'cluster'>;

async function fillIn(result: Result, { before, after }: Sides<Reading>, main: Reading): Promise<void> {
  const { mask, limits } = main.inspection;
  const unseen = (why: string): void => void (limits.add(why), (result.isUnseen = true));
  if (main.spec?.chart.origin.type === 'artifact')
    return unseen('not rendered, since only source-controller can fetch its chart');
  if (before && after && before.sealed !== after.sealed) unseen('an encrypted input has changed, which is not shown');

  const next = after ? await renderObjects(after, true) : [];
  const old = await (before && renderObjects(before, true))?.catch((error: unknown) => {
    const cause = shortened(oneLine(mask(messageOf(error))), 1000);
    return unseen(
      `the base does not render, so ${after ? 'every object looks new and no deletion is known' : 'its objects are not known'}: ${cause}`,
    );
  });
  const rendered = { before: old ? before : undefined, after };
  const [oldChart, nextChart] = [await rendered.before?.inspection.chart(), await after?.inspection.chart()];
  result.chart = {
    before: oldChart && `${oldChart.name} ${oldChart.version}`,
    after: nextChart && `${nextChart.name} ${nextChart.version}`,
  };
  if (rendered.before && after && (await isReinstalled(rendered.before, after))) result.action = 'reinstall';
  if (
    main.spec?.chart.origin.type === 'checkout' &&
    !main.spec.chart.versionSuffix?.revision &&
    oldChart &&
    nextChart
  ) {
    if (oldChart.version === nextChart.version && oldChart.filesDigest !== nextChart.filesDigest)
      limits.add("its chart's files have changed and its version has not, which alone causes no upgrade");
  }

  // The order matters: a time that differs between the sides then differs within the new one too.
  const isSame = sameJson(old, next);
  const oldTwice: Twice<RenderedObject[]> = [
    old ?? [],
    rendered.before && !isSame ? await renderObjects(rendered.before, false) : (old ?? []),
  ];
  const nextTwice: Twice<RenderedObject[]> = [next, after && !isSame ? await renderObjects(after, false) : next];
  const namespace = main.spec?.target.namespace ?? '';
  const pairs = withoutRandom(oldTwice, nextTwice, { namespace });
  const random = pairs.flatMap(({ after: item, isRandom }) =>
    isRandom && item ? describeObject(refOf(item.object)) : [],
  );
  if (random.length > 0)
    limits.add(
      `what differs in every render is not compared, in ${random.slice(0, 5).join(', ')}${random.length > 5 ? ' and more' : ''}`,
    );

  const isKept = ({ before: item }: Paired): boolean =>
    Boolean(item && !item.hook && outlastsUpgrade(item.object.metadata));
  const kept = pairs.filter((pair) => !pair.after && isKept(pair));
  for (const { before: item } of kept)
    limits.add(`${describeObject(refOf(item!.object))} stays, by its resource policy`);
  const versions = pairs
    .filter((pair) => !kept.includes(pair))
    .map((pair) => ({ before: pair.before?.object, after: pair.after?.object }));
  result.changes = [...(await crdVersions(rendered)), ...versions].flatMap((pair) => changeBetween(pair, mask) ?? []);

  const deleted = pairs.filter(
    (pair) => (!pair.after || result.action === 'reinstall') && !isKept(pair) && !pair.before?.hook,
  );
  result.deletions = deleted.flatMap(({ before: item }) => {
    if (!item || !isPrecious(item.object)) return [];
    const ref = refOf(item.object);
    const inNamespace =
      ref.kind === 'PersistentVolumeClaim' ? ref.namespace || before?.spec?.target.namespace : undefined;
    return {
      object: { ...ref, namespace: inNamespace, name: mask(ref.name) },
      cluster: result.cluster,
      from: result.title,
    };
  });
}

/** Throws where helmq would refuse the new chart. */
async function isReinstalled(before: Reading, { inspection }: Reading): Promise<boolean> {
  const [old, next] = [await before.inspection.spec(), await inspection.spec()];
  if (!isSameRelease(old.target, next.target)) {
    inspection.limits.add(`the Helm release ${releaseName(old.target)} is uninstalled first, with all of its objects`);
    return true;
  }
  const [installed, wanted] = [(await before.inspection.chart()).name, (await inspection.chart()).name];
  if (installed === wanted || next.upgrade.onChartRename === 'upgrade') return false;
  const { dialect, resource } = inspection.subject;
  if (next.upgrade.onChartRename === 'refuse' || !dialect.asksForReinstall?.(resource)) {
    const cause = `a release named ${next.target.name} exists, of the chart ${installed} and not ${wanted}`;
    throw new ReleaseError('Permanent', `${cause}, and the resource does not ask for it to be uninstalled`, {
      step: 'source',
    });
  }
  inspection.limits.add(`the chart ${installed} is uninstalled first, with all of its objects`);
  return true;
}

/** Of the charts' `crds/`. No CRD there is ever deleted, and one that exists is updated only on request. */
async function crdVersions({ before, after }: Sides<Reading>): Promise<Sides<KubeObject>[]> {
  if (!after?.spec) return [];
  const old = before ? (await nextRevision(before.inspection)).crds : [];
  const policy = after.spec[before ? 'upgrade' : 'install'].crds;
  const differing = (await nextRevision(after.inspection)).crds
    .map(({ object }) => ({
      before: old.find((other) => other.object.metadata.name === object.metadata.name)?.object,
      after: object,
    }))
    .filter((pair) => !sameJson(pair.before, pair.after));
  const applied = differing.filter((pair) => policy !== 'skip' && (!pair.before || policy !== 'create'));
  const left = differing.length - applied.length;
  if (left > 0)
    after.inspection.limits.add(
      `its policy leaves ${counted(left, 'CRD')} in crds/ as before, although the chart has changed`,
    );
  return applied;
}
