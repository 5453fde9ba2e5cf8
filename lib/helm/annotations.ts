import * as z from 'zod';
import type { HistoryEntry, Mark } from '../release/history.ts';
import type { Rollout } from '../release/state.ts';

/** What helmq notes on a release Secret. A field that is left out stays as it is, and `null` removes it. */
export interface Notes {
  rolloutId?: string;
  mark?: Mark;
  checkpoint?: Rollout | null;
}

const names = { rolloutId: 'helmq.dev/rollout', mark: 'helmq.dev/mark', checkpoint: 'helmq.dev/checkpoint' };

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

/** An annotation that cannot be read counts as missing, so the revision is taken for someone else's. */
export function readNotes(annotations: Record<string, string> = {}): Pick<HistoryEntry, keyof Notes> {
  return {
    rolloutId: annotations[names.rolloutId],
    mark: parsed<Mark>(markSchema, annotations[names.mark]),
    checkpoint: parsed<Rollout>(checkpointSchema, annotations[names.checkpoint]),
  };
}

export function withNotes(
  annotations: Record<string, string> | undefined,
  { rolloutId, mark, checkpoint }: Notes,
): Record<string, string | undefined> {
  return {
    ...annotations,
    ...(rolloutId && { [names.rolloutId]: rolloutId }),
    ...(mark && { [names.mark]: JSON.stringify(mark) }),
    ...(checkpoint !== undefined && {
      [names.checkpoint]: checkpoint ? JSON.stringify(lasting(checkpoint)) : undefined,
    }),
  };
}

/** Without its clocks, and without the lists that can outgrow an annotation. A resumed apply starts from its first object. */
function lasting({ cursor, refused, failingSince, expectedAt, ...rollout }: Rollout): object {
  return 'added' in rollout ? { ...rollout, added: [] } : rollout;
}

function parsed<T>(schema: z.ZodType, text: string | undefined): T | undefined {
  if (text === undefined) return undefined;
  try {
    return schema.parse(JSON.parse(text)) as T;
  } catch {
    return undefined;
  }
}
