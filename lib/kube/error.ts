export interface StatusCause {
  reason?: string;
  field?: string;
  message?: string;
}

export interface ApiStatus {
  code?: number;
  reason?: string;
  message?: string;
  details?: { kind?: string; name?: string; causes?: StatusCause[] };
}

/** An answer of the API server other than success. */
export class KubeError extends Error {
  readonly code: number;
  readonly reason: string;
  readonly details: NonNullable<ApiStatus['details']>;

  constructor(code: number, status: ApiStatus) {
    super(status.message || `the API server answered ${code}`);
    this.code = code;
    this.reason = status.reason ?? '';
    this.details = status.details ?? {};
  }
}

/** No connection to the API server could be made, or it broke. */
export class Unreachable extends Error {}

export function hasCode(error: unknown, ...codes: number[]): error is KubeError {
  return error instanceof KubeError && codes.includes(error.code);
}

/** A write that failed in any other way may have been carried out. */
export function wasRefused(error: unknown): boolean {
  return error instanceof KubeError && error.code < 500;
}

/** For `.catch()`: turns the given status codes into `undefined`. */
export function ignoring(...codes: number[]): (error: unknown) => undefined {
  return (error) => {
    if (hasCode(error, ...codes)) return undefined;
    throw error;
  };
}
