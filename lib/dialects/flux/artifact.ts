// Whether source-controller has an artifact that may be installed, by a source's status.
import * as z from 'zod';
import type { Artifact } from '../../release/chart.ts';
import { type Condition, conditionsOf } from '../../release/conditions.ts';
import type { KubeObject } from '../../release/object.ts';
import { valueAt } from '../../util/json.ts';

const artifactSchema = z.object({ url: z.string(), digest: z.string(), revision: z.string() });

export const notYet = 'waiting for source-controller to fetch it';

export function artifactOf(object: KubeObject): Artifact | { lacking: string } {
  const artifact = artifactSchema.safeParse(valueAt(object, ['status', 'artifact'])).data;
  const lacking = obstacleIn(object, artifact !== undefined);
  return artifact && !lacking ? artifact : { lacking: lacking ?? notYet };
}

function obstacleIn(object: KubeObject, hasArtifact: boolean): string | undefined {
  const conditions = conditionsOf(object);
  const find = (type: string, status: string): Condition | undefined =>
    conditions.find((condition) => condition.type === type && condition.status === status);
  const refusal = find('SourceVerified', 'False');
  if (refusal) return `its signature check failed: ${refusal.message}`;
  const fault = find('Ready', 'False')?.message;
  if (object.kind === 'ExternalArtifact') return hasArtifact ? undefined : (fault ?? 'it has no artifact yet');

  const isCurrent = valueAt(object, ['status', 'observedGeneration']) === object.metadata.generation;
  if (!isCurrent || !hasArtifact || find('Stalled', 'True')) return fault ?? notYet;
  if (!valueAt(object, ['spec', 'verify'])) return undefined;
  // Unless it is Ready, the check may be of a newer revision than the stored artifact, which may never have had one.
  if (!find('Ready', 'True') || find('ArtifactOutdated', 'True')) return fault ?? notYet;
  const check = find('SourceVerified', 'True');
  return check && isAsAsked(object, check) ? undefined : 'source-controller has not checked its signature';
}

function isAsAsked(object: KubeObject, check: Condition): boolean {
  if (object.kind !== 'GitRepository') return check.observedGeneration === object.metadata.generation;
  // source-controller checks a commit again only if the mode asks for more than it has checked.
  const modeAt = (...path: string[]): string | undefined => z.string().safeParse(valueAt(object, path)).data;
  const [asked = 'HEAD', checked] = [modeAt('spec', 'verify', 'mode'), modeAt('status', 'sourceVerificationMode')];
  return checked === 'TagAndHEAD' || checked?.toUpperCase() === asked.toUpperCase();
}
