import type { Step } from '../failures/failure.ts';
import { buildCrd, openObject } from '../kube/crds.ts';
import { digestOf } from '../util/json.ts';
import { formatKey, type ReleaseKey } from '../release/key.ts';
import type { KubeObject, ObjectMeta, ResourceType } from '../release/object.ts';
import type { ReleaseState } from '../release/state.ts';
import type { Verdict } from '../release/verdict.ts';

export const formatVersion = 1;

export const releaseRecords: ResourceType = {
  group: 'helmq.dev',
  version: 'v1',
  plural: 'releaserecords',
  kind: 'ReleaseRecord',
  namespaced: true,
};

export interface Lock {
  holder: string;
  expiresAt: string;
  /** The step that was running at the last write. */
  step: Step;
}

export interface RecordBody {
  formatVersion: number;
  key: ReleaseKey;
  state: ReleaseState;
  verdict: Verdict;
  lock?: Lock;
  /** Workers in a row that died at one step. */
  crashes?: { step: Step; count: number };
  /** When the release next needs a pass, if nothing changes before. */
  dueAt?: string;
  /** When a worker last finished a pass. */
  finishedAt?: string;
}

export interface ReleaseRecord {
  metadata: ObjectMeta;
  record: RecordBody;
}

export function recordName(key: ReleaseKey): string {
  const readable = `${key.namespace}-${key.name}`.replaceAll('.', '-').replace(/^-/, '').slice(0, 80);
  return `${readable}-${digestOf(formatKey(key), 12)}`;
}

export function recordCrd(): KubeObject {
  return buildCrd({
    type: releaseRecords,
    schema: {
      type: 'object',
      description: "helmq's state for one release. Only helmq writes it.",
      // Atomic, so that the server tracks one field's manager and not hundreds.
      properties: {
        record: { ...openObject('The state, the lock and the failures.'), 'x-kubernetes-map-type': 'atomic' },
      },
    },
    columns: [
      { name: 'Ready', type: 'string', jsonPath: '.record.verdict.status' },
      { name: 'Reason', type: 'string', jsonPath: '.record.verdict.reason' },
      { name: 'Due', type: 'string', jsonPath: '.record.dueAt' },
      { name: 'Message', type: 'string', jsonPath: '.record.verdict.message', priority: 1 },
    ],
  });
}
