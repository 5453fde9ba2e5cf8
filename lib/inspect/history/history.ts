// The shapes of `-o json`. They are a promise to scripts: add fields, and never rename or remove one.
import pMap from 'p-map';
import { messageOf } from '../../failures/failure.ts';
import type { LoadedRevision } from '../../helm/storage.ts';
import type { KubeClient } from '../../kube/client.ts';
import { ignoring } from '../../kube/error.ts';
import type { ReleaseRecord } from '../../records/record.ts';
import type { ReleaseState, Revision } from '../../release/state.ts';
import type { Trigger } from '../../release/triggers.ts';
import { describeRevision } from '../../rollout/history/read.ts';
import { revisionView, type RevisionView } from '../release-view.ts';
import { storeOf } from './stored.ts';

export interface HistoryItem extends RevisionView {
  /** Why it failed, if the release's record still has that. */
  cause: string | null;
}

export interface History {
  /** Oldest first. */
  items: HistoryItem[];
  /** What could not be read. */
  limits: string[];
}

/** Every revision in Helm's storage, with why it was made. For a user who may not read that, those in the record. */
export async function historyOf(kube: KubeClient, found: ReleaseRecord): Promise<History> {
  const { state } = found.record;
  if (!state.target) return { items: [], limits: [] };
  const store = storeOf(kube, found);
  const entries = await store.history().catch(ignoring(403));
  if (!entries) {
    const limit = `you may not read Helm's storage in ${state.target.storageNamespace}, so only the last few revisions are shown`;
    return { items: recordedHistory(state), limits: [limit] };
  }
  const limits: string[] = [];
  const describe = async ({ number, uid, status }: (typeof entries)[number]): Promise<Revision | undefined> => {
    const known = state.revisions.find((revision) => revision.uid === uid);
    if (known?.triggers) return { ...known, status };
    const stored = await store.load(number).catch((error: unknown) => void limits.push(messageOf(error)));
    return stored && describeStored(stored, known);
  };
  const revisions = await pMap(entries, describe, { concurrency: 4 });
  return { items: revisions.flatMap((revision) => (revision ? itemOf(state, revision) : [])), limits };
}

/** The revisions that the record remembers, oldest first. */
export function recordedHistory(state: ReleaseState): HistoryItem[] {
  return state.revisions.toReversed().map((revision) => itemOf(state, revision));
}

function describeStored({ release, mark, rolloutId, metadata }: LoadedRevision, known?: Revision): Revision {
  // The rest of a description is never shown, since the Helm CLI puts errors there unmasked.
  const [, to] = /^Rollback to (\d+)$/.exec(release.info.description ?? '') ?? [];
  const action =
    mark?.origin.action ?? (to ? 'rollback' : (known?.action ?? (release.version === 1 ? 'install' : 'upgrade')));
  // The Helm CLI drops helmq's notes from a revision that it supersedes, and then nothing shows whose that was.
  const isAnothers =
    !mark && !rolloutId && !known?.digest && (known !== undefined || release.info.status !== 'superseded');
  const manager = metadata.managedFields?.[0]?.manager;
  const text = `${to ? `rollback to ${to}` : action} outside helmq${manager ? `, by ${manager}` : ''}`;
  const outside: Trigger[] | undefined = isAnothers ? [{ type: 'other', text, manager }] : undefined;
  return { ...describeRevision(release, action), triggers: mark?.origin.triggers ?? outside };
}

function itemOf({ failure, earlierFailures }: ReleaseState, revision: Revision): HistoryItem {
  const failed = [failure, ...earlierFailures].find(
    (each) =>
      each?.revision === revision.number &&
      each.kind !== 'Transient' &&
      Date.parse(each.lastAt) >= Date.parse(revision.lastDeployed),
  );
  return { ...revisionView(revision), cause: failed?.cause ?? null };
}
