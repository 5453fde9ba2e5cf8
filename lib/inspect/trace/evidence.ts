import { parseManifest } from '../../helm/manifest.ts';
import type { HelmRelease } from '../../helm/release.ts';
import { withValueAt } from '../../util/json-diff.ts';
import { isJsonObject, type Json, type JsonObject } from '../../util/json.ts';
import type { KubeObject } from '../../release/object.ts';
import { once } from '../../util/once.ts';
import type { ReleaseSpec } from '../../release/spec.ts';
import { mergeLayers } from '../../values/merge.ts';
import { hasWholeNumbers } from '../../values/whole-numbers.ts';
import type { TemplatePlace, ValuePath } from '../explanation.ts';
import type { Inspection } from '../inspection.ts';
import { type ChartPart, chartParts, fileText, partOf } from '../values/chart-tree.ts';
import { linesAround } from '../values/lines.ts';
import { chartFiles, layersOf, mergedValues } from '../values/merged.ts';
import { childrenOf, type Node } from '../values/paths.ts';
import type { ValueMap } from '../values/value-map.ts';
import { each, type Route } from './actions.ts';

export interface RenderedObject {
  object: KubeObject;
  source?: string;
  /** The events of a hook. */
  hook?: string[];
}

/** What a tracer has found, before it is masked and given its lines. */
export interface Lead {
  file?: string;
  line?: number;
  values?: ValuePath[];
  hint?: string;
}

/** A render costs a tenth of a second or more, so only the likeliest values are tried. */
export const maxTrials = 8;

export function objectsIn({ manifest = '', hooks = [] }: HelmRelease): RenderedObject[] {
  const hookObjects = hooks.flatMap(({ manifest: text, path, events = [] }) =>
    parseManifest(text).map(({ object }) => ({ object, source: path, hook: events })),
  );
  return [...parseManifest(manifest), ...hookObjects];
}

/** A release's chart and values, and the means to try what another value would do. */
export class Evidence {
  readonly inspection: Inspection;
  readonly parts: ChartPart[];
  readonly values: () => Promise<ValueMap>;

  static async gather(inspection: Inspection): Promise<Evidence> {
    const files = await chartFiles(inspection);
    const parts = chartParts(files);
    return new Evidence(inspection, parts, () => mergedValues(inspection, files, parts));
  }

  private constructor(inspection: Inspection, parts: ChartPart[], values: () => Promise<ValueMap>) {
    this.inspection = inspection;
    this.parts = parts;
    this.values = once(values);
  }

  textOf(file: string): string {
    return fileText(this.parts, file) ?? '';
  }

  /** Where `.Values` of a template is among the release's values. */
  scopeOf(file: string): string[] {
    return partOf(this.parts, file)?.scope ?? [];
  }

  placeOf(file: string, line?: number): TemplatePlace {
    const text = this.textOf(file);
    return { file, line, lines: line && text ? linesAround(text, line, 2, this.inspection.mask) : [] };
  }

  /** The values at the end of a route. One that is not set ends the route early, as null. */
  async follow(file: string, route: Route): Promise<Node[]> {
    const map = await this.values();
    const walk = (path: ValuePath, [key, ...rest]: Route): Node[] => {
      const value = map.at(path) ?? null;
      if (key === each) return childrenOf(value).flatMap(([child]) => walk([...path, child], rest));
      return key !== undefined && isJsonObject(value) ? walk([...path, key], rest) : [{ path, value }];
    };
    return walk(this.scopeOf(file), route);
  }

  /** The changes to the spec that give one value another. */
  async withValue(path: ValuePath, value: Json): Promise<Partial<ReleaseSpec>> {
    const [{ install, upgrade }, map] = [await this.inspection.spec(), await this.values()];
    const replace = (given: Json | undefined, depth: number): Json => {
      const [key, merged] = [path[depth], map.at(path.slice(0, depth))];
      if (key === undefined) return value;
      // Lists are not merged, so one from the chart's defaults is given whole.
      if (Array.isArray(merged)) return withValueAt(merged, path.slice(depth).map(String), value) ?? null;
      const siblings = isJsonObject(given) ? given : {};
      return { ...siblings, [key]: replace(siblings[key], depth + 1) };
    };
    const layers = await layersOf(this.inspection);
    const data = replace(mergeLayers(layers), 0) as JsonObject;
    const wholeNumbers = layers.some(hasWholeNumbers);
    return {
      values: [{ type: 'data', origin: 'values', data, wholeNumbers }],
      install: { ...install, validateValues: false },
      upgrade: { ...upgrade, validateValues: false },
    };
  }
}
