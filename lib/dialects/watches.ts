import { cpSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { JsonObject } from '../util/json.ts';
import { formatYaml } from '../yaml/yaml.ts';
import { variablesIn } from './operator-sdk/template.ts';
import { naming, overridesOf, readWatches } from './operator-sdk/watches-file.ts';

export interface WatchedChart {
  group: string;
  version: string;
  kind: string;
  /** The chart's folder, as an absolute path. */
  chart: string;
  /** The environment variables that its `overrideValues` read, where the controller runs. */
  variables: string[];
}

/** Checks an operator-sdk watches.yaml, and says what it needs. */
export function readWatchedCharts(file: string): WatchedChart[] {
  return readWatches(file).map((watch) => {
    const { group, version, kind, chart, overrideValues } = watch;
    // For its faults alone: the values depend on the controller's environment.
    naming(`${file}: ${kind}`, () => overridesOf(watch, {}));
    return { group, version, kind, chart, variables: [...new Set(Object.values(overrideValues).flatMap(variablesIn))] };
  });
}

/** The values that a watches.yaml overrides in this process's environment. */
export function overridesIn(file: string): JsonObject[] {
  return readWatches(file).map((watch) => overridesOf(watch, process.env));
}

/** Copies a watches.yaml and its charts into a folder that can be moved, and returns the path of the copy. */
export function copyWatches(file: string, folder: string): string {
  mkdirSync(folder, { recursive: true });
  const entries = readWatches(file).map(({ kind, group, chart, written }) => {
    const copy = `charts/${kind.toLowerCase()}.${group}`;
    copyFolder(chart, join(folder, copy));
    return { ...written, chart: copy };
  });
  const copy = join(folder, 'watches.yaml');
  writeFileSync(copy, formatYaml(entries));
  return copy;
}

function copyFolder(from: string, to: string): void {
  // With a filter, Node also follows the links inside the folder, which would dangle in the copy.
  cpSync(from, to, { recursive: true, dereference: true, filter: (path) => !path.endsWith('/.git') });
}
