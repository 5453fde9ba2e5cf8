import type { JsonObject } from '../util/json.ts';

interface LayerSource {
  /** What a message calls the layer: `valuesContent`, `set`, or `Secret apps/db key values.yaml`. */
  origin: string;
  /** Its values came from a Secret, and are masked wherever helmq shows text. */
  secret?: boolean;
  /** A change to it alone is no reason to upgrade. */
  unwatched?: boolean;
}

/** YAML as the user wrote it, which Helm reads untouched. */
export interface TextLayer extends LayerSource {
  type: 'text';
  text: string;
}

export interface DataLayer extends LayerSource {
  type: 'data';
  data: JsonObject;
  /** Whole numbers reach the templates as int64, where a values file gives float64. */
  wholeNumbers?: boolean;
}

export type SetFlag = 'set-json' | 'set' | 'set-string' | 'set-literal';

/** One `key=value` argument of a Helm `--set` flag. Helm applies these after all files, in the order of `SetFlag`. */
export interface SetLayer extends LayerSource {
  type: 'set';
  flag: SetFlag;
  assignment: string;
}

export type ValuesLayer = TextLayer | DataLayer | SetLayer;
