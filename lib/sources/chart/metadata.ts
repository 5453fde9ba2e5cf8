import { isJsonObject, type Json, type JsonObject } from '../../util/json.ts';
import { parseYamlDocuments } from '../../yaml/yaml.ts';
import { firstLine, permanent } from '../errors.ts';
import { parseVersion, type Version } from '../versions.ts';

export interface Metadata {
  name: string;
  version: string;
  parsedVersion: Version;
  document: JsonObject;
}

/** Helm takes a number or a boolean where it wants text. */
export function textOf(value: Json | undefined): string {
  return value === undefined || typeof value === 'object' ? '' : String(value);
}

/** The documents of a YAML file, each of which must be a map. */
export function readMaps(data: Buffer, path: string): JsonObject[] {
  let documents: Json[];
  try {
    documents = parseYamlDocuments(new TextDecoder().decode(data)).filter((document) => document !== null);
  } catch (error) {
    throw permanent(`${path} is not valid YAML: ${firstLine(error)}`);
  }
  if (!documents.every(isJsonObject)) throw permanent(`${path} does not hold a map`);
  return documents;
}

export function readMetadata(data: Buffer | undefined): Metadata {
  if (!data) throw permanent('Chart.yaml is missing');
  const [document = {}] = readMaps(data, 'Chart.yaml');
  // Helm matches the names of fields whatever their case.
  const field = (wanted: string): string =>
    textOf(Object.entries(document).findLast(([key]) => key.toLowerCase() === wanted)?.[1]);
  const [name, version] = [field('name'), field('version')];
  if (!name) throw permanent('Chart.yaml has no name');
  if (/^\.\.?$|\//.test(name)) throw permanent(`Chart.yaml has the name ${JSON.stringify(name)}, which is a path`);
  if (!version) throw permanent('Chart.yaml has no version');
  const parsedVersion = parseVersion(version);
  if (!parsedVersion) throw permanent(`Chart.yaml has the version ${JSON.stringify(version)}, which is not semver`);
  return { name, version, parsedVersion, document };
}
