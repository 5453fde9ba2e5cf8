import { setTimeout as sleep } from 'node:timers/promises';
import { parseManifest } from '../../helm/manifest.ts';
import { asReleaseError } from '../../kube/api-failure.ts';
import { hasCode } from '../../kube/error.ts';
import { otherOperationEndsAt } from '../../release/decide/other-writer.ts';
import type { Reason } from '../../release/plan.ts';
import { counted, oneLine, shortened } from '../../util/text.ts';
import type { Inspection } from '../inspection.ts';
import { changeBetween, type Versions } from '../preview/change.ts';
import { nextRevision } from '../preview/next-revision.ts';
import { previewPass, previewPlan } from '../preview/plan.ts';
import { withoutRandom } from '../preview/random.ts';
import { versionsBetween } from '../preview/stored-diff.ts';
import { objectView } from '../preview/views.ts';
import type { Note, Takeover } from './report.ts';

type Outlook = Pick<Takeover, 'action' | 'message'> & Partial<Pick<Takeover, 'changes'>>;

/** What helmq's first pass over a release would do. Unlike a diff it compares manifests, so it needs no right to write. */
export async function takeoverOf(inspection: Inspection): Promise<Takeover> {
  const { action, message, changes = [] } = await outlook(inspection).catch(outlookAfter);
  const history = await inspection.history().catch(() => []);
  const text = shortened(oneLine(inspection.mask([message, ...inspection.limits].join('; '))), 2000);
  return { action, message: text, revision: history.at(-1)?.number ?? null, changes };
}

function outlookAfter(error: unknown): Outlook {
  const { kind, message } = asReleaseError(error);
  // These say more about who runs the scan, and where, than about the release.
  if (kind === 'Transient' || hasCode(error, 401, 403) || /is forbidden: User /.test(message))
    return { action: 'unknown', message };
  return { action: kind === 'Blocked' ? 'blocked' : 'fail', message };
}

async function outlook(inspection: Inspection): Promise<Outlook> {
  const { dialect, resource } = inspection.subject;
  const [spec, context] = [await inspection.spec(), await inspection.context()];
  if (!context) throw new Error('a scan of releases needs a cluster');
  if (dialect.isSuspended(resource)) inspection.limits.add('nothing happens until the resource is resumed');
  const pass = await previewPass(inspection, context);
  const { number, status } = pass.observed.history?.entries.at(-1) ?? {};
  if (otherOperationEndsAt({ ...pass, now: Date.now() }, spec) !== undefined) {
    return { action: 'blocked', message: `revision ${number} is ${status}: helmq would wait for it to end` };
  }

  const plan = await previewPlan(inspection, context, pass);
  if (plan.next === 'adopt' || plan.next === 'keep') {
    const drift = spec.drift?.repair ? ', and drift from it is repaired' : '';
    const changes = await changesAtNextUpgrade(inspection);
    return { action: 'adopt', message: `revision ${number} stays as it is${drift}`, changes };
  }
  const chart = await inspection.chart();
  const stored = (await inspection.baseline())?.release;
  const changes = changesIn(versionsBetween(stored, (await nextRevision(inspection)).release), inspection);
  const wanted = `${chart.name} ${chart.version}`;
  const deployed = `${stored?.chart.metadata.name} ${stored?.chart.metadata.version}`;
  if (plan.next === 'reinstall')
    return { action: 'reinstall', message: `${deployed} would be uninstalled, and ${wanted} installed`, changes };
  if (inspection.action === 'install')
    return { action: 'install', message: `no revision is deployed: ${wanted} would be installed`, changes };

  const reasons: Record<Reason, string> = {
    asked: `revision ${number} was made from other inputs`,
    'not-deployed': `revision ${number} is ${status}`,
    'other-chart': `${deployed} is deployed, and the resource asks for ${wanted}`,
    'other-inputs': `revision ${number} has other values or chart files`,
    'other-patches': `revision ${number} may be patched differently`,
  };
  return {
    action: 'upgrade',
    message: `${reasons[plan.because]}: ${counted(changes.length, 'object')} would change`,
    changes,
  };
}

/** An adoption goes by the inputs. Another Helm, or another cluster, may still make other objects from them. */
async function changesAtNextUpgrade(inspection: Inspection): Promise<Takeover['changes']> {
  const stored = (await inspection.baseline())?.release;
  const { release } = await nextRevision(inspection);
  if (changesIn(versionsBetween(stored, release), inspection).length === 0) return [];
  // So that a time in a template shows as one.
  await sleep(1000);
  const [old = [], first = [], second = []] = [stored, release, await inspection.render()].map((one) =>
    parseManifest(one?.manifest ?? ''),
  );
  const pairs = withoutRandom([old, old], [first, second], { namespace: release.namespace, isStored: true });
  return changesIn(
    pairs.map(({ before, after }) => ({ before: before?.object, after: after?.object })),
    inspection,
  );
}

export function laterChanges(takeover: Takeover | null): Note[] {
  if (takeover?.action !== 'adopt' || takeover.changes.length === 0) return [];
  const names = takeover.changes.slice(0, 3).map(({ object }) => `${object.kind} ${object.name}`);
  const count = counted(takeover.changes.length, 'object');
  return [
    {
      code: 'next-render',
      message: `its next upgrade would change ${count} even with the same inputs: ${names.join(', ')}`,
    },
  ];
}

function changesIn(versions: Versions[], inspection: Inspection): Takeover['changes'] {
  inspection.secrets.addObjects(versions.flatMap(({ before }) => before ?? []));
  return versions.flatMap((pair) => {
    const change = changeBetween(pair, inspection.mask);
    if (!change) return [];
    return { type: change.type, object: objectView(change.object), paths: change.paths };
  });
}
