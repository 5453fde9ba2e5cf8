import { type Json, type JsonObject, sameJson, toJson, valueAt } from '../../util/json.ts';
import type { ValuesLayer } from '../../release/values-layer.ts';
import { inOrderOfMerging, mergeLayers } from '../../values/merge.ts';
import { mask } from '../../values/scrub.ts';
import type { ValueOrigin, ValuePath, ValuePlace } from '../explanation.ts';
import { type ChartPart, fileText } from './chart-tree.ts';
import { cut, lineFinder, linesAround } from './lines.ts';
import { nameOf } from '../../values/path-name.ts';
import { childrenOf, mapLeaves, type Node, nodesOf, startsWith, typeOf } from './paths.ts';

interface Source {
  origin: ValueOrigin;
  /** Where its data lies among the release's values. */
  scope: string[];
  data: JsonObject;
  isSet: boolean;
  text?: string;
  lineOf?: ReturnType<typeof lineFinder>;
}

const maxValueLength = 120;

/** The values that a release's templates see, and where each was set. */
export class ValueMap {
  /** Unmasked. */
  readonly values: JsonObject;
  /** Highest precedence first. */
  readonly #sources: Source[];
  readonly #scopes: string[][];
  readonly #mask: (text: string) => string;

  constructor(values: JsonObject, layers: ValuesLayer[], parts: ChartPart[], maskText: (text: string) => string) {
    const sourceOf = (layer: ValuesLayer, facts: Partial<ValueOrigin>, scope: string[] = []): Source => ({
      origin: { layer: layer.origin, ...facts },
      scope,
      data: mergeLayers([layer]),
      isSet: layer.type === 'set',
      text: layer.type === 'text' ? layer.text : undefined,
    });
    const given = inOrderOfMerging(layers).map((layer) => sourceOf(layer, layer.secret ? { secret: true } : {}));
    const defaults = parts.map(({ folder, scope }) => {
      const origin = `${folder}/values.yaml`;
      return sourceOf({ type: 'text', origin, text: fileText(parts, origin) ?? '' }, { chartDefault: true }, scope);
    });
    this.values = values;
    this.#sources = [...given.toReversed(), ...defaults];
    this.#scopes = parts.map(({ scope }) => scope);
    this.#mask = maskText;
  }

  at(path: ValuePath): Json | undefined {
    return valueAt(this.values, path);
  }

  /** Every value but the root, and the copies of `global` that Helm hands to subcharts. */
  nodes(): Node[] {
    return nodesOf(this.values).filter(({ path }) => path.length > 0 && this.home(path) === path);
  }

  /** Where to set a value: a subchart's global is its parent's, unless only the subchart has it. */
  home(path: ValuePath): ValuePath {
    const scope = this.#scopes.find((keys) => keys.length > 0 && startsWith(path, [...keys, 'global']));
    if (!scope) return path;
    const above = [...scope.slice(0, -1), ...path.slice(scope.length)];
    const value = this.at(path);
    const isOwn = value !== undefined && toJson(value) !== '{}' && !sameJson(value, this.at(above));
    return isOwn ? path : this.home(above);
  }

  isGiven(path: ValuePath): boolean {
    const source = this.#sourceOf(path);
    return source !== undefined && !source.origin.chartDefault;
  }

  isFromSet(path: ValuePath): boolean {
    return this.#sourceOf(path)?.isSet ?? false;
  }

  /** Whether the value, or any that it holds, is from a Secret. */
  isSecret(path: ValuePath): boolean {
    return nodesOf(this.at(path) ?? null, path).some((node) => this.#sourceOf(node.path)?.origin.secret);
  }

  masked(path: ValuePath): Json {
    const maskLeaf = ({ path: leaf, value }: Node): Json => {
      if (this.#sourceOf(this.home(leaf))?.origin.secret) return mask;
      return maskScalar(value, this.#mask);
    };
    return mapLeaves(this.at(path) ?? null, maskLeaf, path);
  }

  originOf(path: ValuePath, { withLines = false } = {}): ValueOrigin | undefined {
    const source = this.#sourceOf(path);
    if (source?.text === undefined) return source?.origin;
    const line = (source.lineOf ??= lineFinder(source.text))(path.slice(source.scope.length));
    const isShown = withLines && line !== undefined && !source.origin.secret;
    return { ...source.origin, line, ...(isShown && { lines: linesAround(source.text, line, 1, this.#mask) }) };
  }

  placeOf(wanted: ValuePath): ValuePlace {
    const home = this.home(wanted);
    const path = home.map((key) => (typeof key === 'string' ? this.#mask(key) : key));
    const origin = this.originOf(home, { withLines: true });
    if (this.at(home) === undefined && !origin) return { path, name: nameOf(path) };
    const value = this.masked(home);
    return {
      path,
      name: nameOf(path),
      value: value === mask ? mask : cut(this.#mask(toJson(value)), maxValueLength),
      origin,
    };
  }

  /** A map is the work of every layer that has it, and is put down to the highest. A null that removed a default counts. */
  #sourceOf(path: ValuePath): Source | undefined {
    const value = this.at(path);
    return this.#sources.find(({ scope, data }) => {
      const own = startsWith(path, scope) ? valueAt(data, path.slice(scope.length)) : undefined;
      if (own === undefined) return false;
      return childrenOf(value).length > 0
        ? typeOf(own) === typeOf(value) && childrenOf(own).length > 0
        : isSame(own, value);
    });
  }
}

/** A layer's large integer has become a float by the time it is merged. */
function isSame(a: Json, b: Json | undefined): boolean {
  return typeOf(a) === 'a number' && typeOf(b) === 'a number' ? Number(a) === Number(b) : sameJson(a, b);
}

export function maskScalar(value: Json, maskText: (text: string) => string): Json {
  if (typeof value === 'string') return maskText(value);
  const isNumber = typeof value === 'number' || typeof value === 'bigint';
  return isNumber && maskText(String(value)) !== String(value) ? mask : value;
}
