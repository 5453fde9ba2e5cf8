import * as z from 'zod';
import type { JsonObject } from '../../util/json.ts';
import type { KubeObject } from '../../release/object.ts';
import { validFields } from '../fields.ts';

const text = z.string();

const snapshot = z.looseObject({ name: text, namespace: text, version: z.number(), chartVersion: text });

const schema = z.object({
  observedGeneration: z.number(),
  helmChart: text,
  storageNamespace: text,
  history: z.array(snapshot),
  lastAttemptedRevision: text,
  lastHandledReconcileAt: text,
  lastHandledForceAt: text,
  lastHandledResetAt: text,
  observedPostRenderersDigest: text,
  observedCommonMetadataDigest: text,
});

export type StoredStatus = Partial<Omit<z.output<typeof schema>, 'history'>> & {
  history?: (JsonObject & { name: string; namespace: string; version: number; chartVersion: string })[];
};

/** What a HelmRelease's status says now, whether Flux or helmq wrote it. */
export function statusOf(resource: KubeObject): StoredStatus {
  return validFields(schema, resource.status) as StoredStatus;
}
