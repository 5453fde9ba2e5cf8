// The shapes of `-o json`. They are a promise to scripts: add fields, and never rename or remove one.
import { type Action, type FailureKind, fullHint, type Step } from '../../failures/failure.ts';
import type { JsonObject } from '../../util/json.ts';
import type { ReleaseKey } from '../../release/key.ts';
import type { KubeObject, ObjectRef } from '../../release/object.ts';
import type { Explanation, SourceLine, TemplatePlace, TimelineEntry, ValueOrigin, ValuePath } from '../explanation.ts';
import type { Change } from './change.ts';
import type { Difference } from './diff.ts';
import type { Rendering } from './render.ts';
import type { ReleaseValues } from './values.ts';
import type { HealthView } from '../release-view.ts';

export interface IdentityView {
  /** The resource's `plural.group`. */
  resource: string;
  kind: string | null;
  namespace: string | null;
  name: string;
}

export type ObjectView = Omit<ObjectRef, 'namespace'> & { namespace: string | null };
type PlaceView = { file: string; line: number | null; lines: SourceLine[] };
type OriginView = { layer: string; line: number | null; chartDefault: boolean; secret: boolean };

export interface FindingsView {
  kind: FailureKind | null;
  step: Step | null;
  action: Action | null;
  cause: string;
  hint: string | null;
  object: ObjectView | null;
  template: PlaceView | null;
  input: PlaceView | null;
  /** `text` is the value on one line, for a person. */
  values: { path: ValuePath; name: string; text: string | null; origin: OriginView | null }[];
  limits: string[];
}

interface Outcome {
  limits: string[];
  failure: FindingsView | null;
}

export interface ExplainView {
  ready: boolean;
  message: string;
  /** `hint` says what to do about a release that has not failed and is unhealthy. */
  health: (HealthView & { hint: string | null }) | null;
  failure: FindingsView | null;
  timeline: TimelineEntry[];
}

export interface ValuesView extends Outcome {
  values: JsonObject;
  origins: { path: ValuePath; origin: OriginView | null }[];
}

export interface RenderView extends Outcome {
  objects: { template: string | null; hook: string[] | null; object: KubeObject }[];
}

export interface DiffView extends Outcome {
  action: Difference['action'] | null;
  comparedWith: Difference['comparedWith'] | null;
  changes: (Omit<Change, 'object'> & { object: ObjectView })[];
  hooks: Difference['hooks'];
}

export function identityView({ type, namespace, name }: ReleaseKey, kind?: string): IdentityView {
  return { resource: type, kind: kind ?? null, namespace: namespace || null, name };
}

export function explainView(explanation: Explanation): ExplainView {
  const { ready, cause, health, hint, kind, timeline } = explanation;
  return {
    ready: ready === 'True',
    message: cause,
    health: health ? { ...health, hint: (!kind && hint) || null } : null,
    failure: kind ? findingsView(explanation) : null,
    timeline,
  };
}

export function valuesView(result: ReleaseValues): ValuesView {
  const origins = result.origins.map(({ path, origin }) => ({ path, origin: originView(origin) }));
  return { values: result.values, origins, ...outcomeView(result) };
}

export function renderView(result: Rendering): RenderView {
  const objects = result.objects.map(({ source, hook, object }) => ({
    template: source ?? null,
    hook: hook ?? null,
    object,
  }));
  return { objects, ...outcomeView(result) };
}

export function diffView(result: Difference): DiffView {
  const changes = result.changes.map(changeView);
  return {
    action: result.action ?? null,
    comparedWith: result.comparedWith ?? null,
    changes,
    hooks: result.hooks,
    ...outcomeView(result),
  };
}

export function changeView(change: Change): DiffView['changes'][number] {
  return { ...change, object: objectView(change.object) };
}

function outcomeView({ limits, failure }: { limits: string[]; failure?: Explanation }): Outcome {
  return { limits, failure: failure ? findingsView(failure) : null };
}

function findingsView(explanation: Explanation): FindingsView {
  const { kind = null, step = null, action = null, cause, object, limits } = explanation;
  const hint = fullHint(explanation) ?? null;
  return {
    ...{ kind, step, action, cause, hint },
    object: object ? objectView(object) : null,
    template: placeView(explanation.template),
    input: placeView(explanation.input),
    values: explanation.values.map(({ path, name, value, origin }) => ({
      path,
      name,
      text: value ?? null,
      origin: originView(origin),
    })),
    limits,
  };
}

export function objectView({ apiVersion, kind, namespace, name }: ObjectRef): ObjectView {
  return { apiVersion, kind, namespace: namespace ?? null, name };
}

function placeView(place?: TemplatePlace): PlaceView | null {
  return place ? { file: place.file, line: place.line ?? null, lines: place.lines } : null;
}

function originView(origin?: ValueOrigin): OriginView | null {
  if (!origin) return null;
  const { layer, line = null, chartDefault = false, secret = false } = origin;
  return { layer, line, chartDefault, secret };
}
