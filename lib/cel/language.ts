// CEL itself. Run as a program, it reads questions from standard input and prints their answers.
import { text } from 'node:stream/consumers';
import { Environment } from '@marcbachmann/cel-js';
import { messageOf } from '../failures/failure.ts';
import { fromJson, isJsonObject } from '../util/json.ts';

export interface Question {
  /** Evaluated in turn, until one is true. */
  expressions: string[];
  variables: object;
}

export interface Answer {
  /** Of the first expression that was true or had a fault, and -1 if all were false. */
  index: number;
  fault?: string;
}

/** This file, wherever a bundler has put it. */
export const program = import.meta.filename;

const environment = (variables?: string[]): Environment =>
  (variables ?? []).reduce(
    (known, name) => known.registerVariable(name, 'dyn'),
    new Environment({ unlistedVariablesAreDyn: !variables, enableOptionalTypes: true }),
  );

/** The rest of a message draws the expression. */
const summaryOf = (error: unknown): string => messageOf(error).split('\n', 1)[0] ?? '';

/** What is wrong with a condition, as far as that shows without any data. With `variables`, it may use only those. */
export function faultOf(expression: string, variables?: string[]): string | undefined {
  const { valid, type, error } = environment(variables).check(expression);
  if (!valid) return summaryOf(error);
  return type === 'bool' || type === 'dyn' ? undefined : `it gives ${type}, and must give true or false`;
}

/** CEL tells integers from other numbers, and Kubernetes reads a whole number as one. */
function withIntegers(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withIntegers);
  if (isJsonObject(value)) return new Map(Object.entries(value).map(([key, item]) => [key, withIntegers(item)]));
  return Number.isInteger(value) ? BigInt(value as number) : value;
}

function answer({ expressions, variables }: Question, language: Environment): Answer {
  const context = withIntegers(variables) as Record<string, unknown>;
  for (const [index, expression] of expressions.entries()) {
    try {
      const result: unknown = language.evaluate(expression, context);
      if (typeof result !== 'boolean') return { index, fault: 'it gave neither true nor false' };
      if (result) return { index };
    } catch (error) {
      return { index, fault: summaryOf(error) };
    }
  }
  return { index: -1 };
}

if (import.meta.main) {
  const language = environment();
  void text(process.stdin).then((input) => {
    const answers = (fromJson(input) as Question[]).map((question) => answer(question, language));
    process.stdout.write(JSON.stringify(answers));
  });
}
