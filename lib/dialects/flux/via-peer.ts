// Charts that helmq takes from source-controller, because it cannot fetch or check them itself.
import type { ChartOrigin, ChartSource } from '../../release/chart.ts';
import type { KubeObject } from '../../release/object.ts';
import { digestOf } from '../../util/json.ts';
import { artifactOf, notYet } from './artifact.ts';
import { sourceTypes } from './kinds.ts';
import type { Need } from './needs.ts';
import { describeSource, faultIn, isServedByPeer, type Reading, type SourceReference } from './source-object.ts';

export interface PeerRequest extends Pick<ChartSource, 'versionSuffix' | 'pollMs' | 'dependencyAccess'> {
  needs: Need[];
  /** The source that asks for those. */
  source: SourceReference;
  /** The object whose status has the artifact. Without `object`, it is still to be made or brought in line. */
  holder: SourceReference & { object?: KubeObject };
  /** Of the chart, in an artifact that holds other files too. */
  path?: string;
  /** The same chart from its own server, for a preview of files. */
  direct?: () => Promise<ChartSource>;
}

/** helmq installs the sources' CRDs only where Flux is not installed. */
export async function refuseWithoutPeer(needs: Need[], source: SourceReference, { inputs }: Reading): Promise<void> {
  if (inputs.files === 'alone' || needs.length === 0 || !(await inputs.ownsCrd(sourceTypes[source.kind]))) return;
  const faults = needs.map(({ field, refusal }) => `${field}: ${refusal}`).join('; ');
  const step = needs.every(({ isAboutAccess }) => isAboutAccess) ? 'access' : 'spec';
  throw faultIn(source, faults, step);
}

export async function viaPeer(request: PeerRequest, reading: Reading): Promise<ChartSource> {
  const { needs, source, holder, path, direct, ...rest } = request;
  await refuseWithoutPeer(needs, source, reading);
  const needsPeer = needs.map(({ field }) => field);
  const ref = await refOf(request, reading);
  // A preview installs nothing, and no controller has seen what is only in a file.
  if (reading.inputs.files && 'lacking' in ref && direct) return { ...(await direct()), needsPeer };
  const folder = [holder.kind.toLowerCase(), holder.namespace, holder.name].join('/');
  return {
    ...rest,
    field: describeSource(holder),
    origin: { type: 'artifact', folder, path, ref },
    rules: { latestBuildWins: true },
    needsPeer,
    exact: true,
    pinned: true,
    refreshToken: digestOf(ref),
  };
}

async function refOf(
  { needs, holder: { kind, object } }: PeerRequest,
  { inputs }: Reading,
): Promise<Extract<ChartOrigin, { type: 'artifact' }>['ref']> {
  const isInFile = inputs.files === 'alone' || (inputs.files && !object?.metadata.uid);
  if (isInFile) return { lacking: 'only source-controller can fetch it, once it is applied to a cluster' };
  if (object && (kind === 'ExternalArtifact' || (await isServedByPeer(kind, object, inputs))))
    return artifactOf(object);
  return { lacking: `${notYet}, which ${needs.map(({ field }) => field).join(' and ')} calls for` };
}
