// A physical ID stands for one Create. An Update never changes it, so CloudFormation never cleans up after one.
import { digestOf } from '../util/json.ts';

const failedSuffix = '-failed';

export function newPhysicalId(stack: string, logicalId: string, requestId: string): string {
  return `helmq-${digestOf([stack, logicalId, requestId], 16)}`;
}

/** The Delete that follows a failed Create can then be told from any other, however late it comes. */
export function failedPhysicalId(physicalId: string): string {
  return physicalId + failedSuffix;
}

export function readPhysicalId(text: string): { physicalId: string; wasNeverCreated: boolean } {
  const physicalId = text.endsWith(failedSuffix) ? text.slice(0, -failedSuffix.length) : text;
  return { physicalId, wasNeverCreated: physicalId !== text || !isOwnPhysicalId(text) };
}

/** CloudFormation makes one up for a Create that it cancelled, or that gave no answer. */
export function isOwnPhysicalId(physicalId: string): boolean {
  return /^helmq-[0-9a-f]{16}$/.test(physicalId);
}
