// One build, and the objects that come of it.
import { messageOf } from '../../failures/failure.ts';
import { toJson } from '../../util/json.ts';
import { splitYamlDocuments } from '../../yaml/yaml.ts';
import { parseResources, type ResourceDocument } from '../files/documents.ts';
import { type FluxFields, kustomizationFor, optsOutOf } from './flux-kustomization.ts';
import type { View } from './generated-artifacts.ts';
import { FileFault, inputsOf } from './kustomize-inputs.ts';
import { type Builds, type BuiltObject, digestOfInputs, originAnnotation } from './kustomize.ts';
import type { Substituted } from './variables.ts';

/** A Flux Kustomization, an overlay or a plain file. */
export interface Unit {
  /** The same on both sides. */
  id: string;
  parent?: Unit;
  /** Of a Flux Kustomization. */
  spec?: FluxFields;
  /** In the repository. */
  files: string[];
  /** Of all that it reads. */
  digest?: string;
  built: BuiltObject[];
  remoteBases: string[];
  programs: string[];
  fault?: FileFault;
}

export interface Applied extends ResourceDocument {
  unit: Unit;
  /** The variables in it that nothing in the repository sets. */
  unknown: string[];
}

/** In the wrong case, one of these would pass for some other kind, and its releases for deleted. */
const followedKinds = ['HelmRelease', 'HelmChart', 'Kustomization'];

export async function build(
  unit: Unit,
  { tree, originOf }: View,
  spec: Omit<FluxFields, 'sourceRef'>,
  builds: Builds,
): Promise<void> {
  try {
    const top = await kustomizationFor(tree, spec);
    const inputs = await inputsOf(tree, top, builds.withRemote);
    Object.assign(unit, {
      files: [...inputs.files.keys()].map(originOf),
      digest: digestOfInputs(inputs),
      remoteBases: inputs.remoteBases,
      programs: inputs.programs.map(originOf),
    });
    unit.built = (await builds.run(top, inputs)).map((one) => ({ ...one, path: originOf(one.path) }));
  } catch (error) {
    throw error instanceof FileFault ? new FileFault(originOf(error.file), error.message, error.line) : error;
  }
}

export function readPlain(unit: Unit, path: string, data: Buffer): void {
  unit.files = [path];
  const { documents, skipped } = parseResources(data.toString(), path);
  const invalid = skipped.find(({ reason }) => reason === 'invalid');
  if (invalid) throw new FileFault(path, invalid.message, invalid.line);
  const parts = documents.length > 0 ? splitYamlDocuments(data.toString().replace(/\r\n?/g, '\n')) : [];
  unit.built = parts.flatMap(({ text }) => {
    const inPart = parseResources(text, path).documents;
    // The items of a List have no text of their own.
    return inPart.map(({ object, encrypted }) => ({
      object,
      encrypted,
      path,
      text: inPart.length > 1 ? toJson(object) : text,
    }));
  });
}

/** A unit's objects after its variables. Their lines are found only when one is shown. */
export function appliedBy(
  unit: Unit,
  substitute: (text: string) => Substituted,
): { objects: Applied[]; secrets: string[] } {
  const secrets: string[] = [];
  const objects = unit.built.map(({ object, encrypted, text, path }): Applied => {
    const isLiteral = optsOutOf(object, 'substitute');
    try {
      const meant = followedKinds.find(
        (kind) => kind !== object.kind && kind.toLowerCase() === object.kind.toLowerCase(),
      );
      if (meant) throw new Error(`write its kind as ${meant}`);
      const result = isLiteral ? { text, secrets: [], unknown: [] } : substitute(text);
      secrets.push(...result.secrets);
      const parsed =
        result.text === text ? { documents: [{ object }], skipped: [] } : parseResources(result.text, path);
      const { metadata, ...rest } = parsed.documents[0]?.object ?? {};
      if (!metadata) throw new Error(`with its variables, ${parsed.skipped[0]?.message.replace(/^not/, 'it is not')}`);
      const { [originAnnotation]: origin, ...annotations } = metadata.annotations ?? {};
      const clean = { ...object, ...rest, metadata: { ...metadata, annotations } };
      return { object: clean, encrypted, file: path, line: 0, unit, unknown: result.unknown };
    } catch (error) {
      throw new FileFault(path, `${object.kind} ${object.metadata.name}: ${messageOf(error)}`);
    }
  });
  return { objects, secrets };
}
