import * as z from 'zod';
import type { HistoryEntry, Mark } from '../release/history.ts';
import type { Rollout } from '../release/state.ts';
import { parsedAs } from '../util/parse.ts';

/** What helmq notes on a release Secret. A field that is left out stays as it is, and `null` removes it. */
export interface Notes {
  rolloutId?: string;
  mark?: Mark;
  checkpoint?: Rollout | null;
  secretPaths?: string[][];
}

const names = {
  rolloutId: 'helmq.dev/rollout',
  mark: 'helmq.dev/mark',
  checkpoint: 'helmq.dev/checkpoint',
  secretPaths: 'helmq.dev/secret-paths',
};

const markSchema = z.looseObject({
  resource: z.string(),
  uid: z.string(),
  origin: z.looseObject({ action: z.enum(['install', 'upgrade', 'rollback']) }),
});

const checkpointSchema = z.looseObject({
  id: z.string(),
  action: z.enum(['install', 'upgrade', 'rollback', 'uninstall', 'test']),
  step: z.string(),
  policy: z.looseObject({ timeoutMs: z.number() }),
  hookRuns: z.looseObject({}),
});

const pathsSchema = z.array(z.array(z.string()));

/** An annotation that cannot be read counts as missing, so the revision is taken for someone else's. */
export function readNotes(annotations: Record<string, string> = {}): Pick<HistoryEntry, keyof Notes> {
  return {
    rolloutId: annotations[names.rolloutId],
    mark: parsedAs(markSchema, annotations[names.mark]),
    checkpoint: parsedAs(checkpointSchema, annotations[names.checkpoint]) as Rollout | undefined,
    secretPaths: parsedAs(pathsSchema, annotations[names.secretPaths]),
  };
}

export function withNotes(
  annotations: Record<string, string> | undefined,
  { rolloutId, mark, checkpoint, secretPaths }: Notes,
): Record<string, string | undefined> {
  return {
    ...annotations,
    ...(rolloutId && { [names.rolloutId]: rolloutId }),
    ...(mark && { [names.mark]: JSON.stringify(mark) }),
    ...(secretPaths && { [names.secretPaths]: JSON.stringify(secretPaths) }),
    ...(checkpoint !== undefined && {
      [names.checkpoint]: checkpoint ? JSON.stringify(lasting(checkpoint)) : undefined,
    }),
  };
}

/** Without its clocks, and without the lists that can outgrow an annotation. A resumed apply starts from its first object. */
function lasting({ cursor, refused, failingSince, expectedAt, ...rollout }: Rollout): object {
  return 'added' in rollout ? { ...rollout, added: [] } : rollout;
}
