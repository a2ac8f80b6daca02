// The parts of a load test's JSON report that its page shows.

export interface Percentiles {
  p50: number;
  p99: number;
  p999: number;
  max: number;
}

export interface Usage {
  cpu_cores: number;
  resident_bytes: number;
  open_descriptors: number;
}

export interface Point {
  seconds: number;
  stage: string;
  players: number;
  logins_per_second: number;
  disconnects: number;
  inputs_per_second: number;
  input_to_state_ms: Percentiles | null;
  generator_lag_ms: Percentiles | null;
  up_bits_per_second: number;
  down_bits_per_second: number;
  generator: Usage;
  servers: (Usage | null)[];
}

export interface Process {
  name: string;
  cpu_cores: number | null;
  died: string | null;
}

export interface Trial {
  players: number;
  objectives_missed: string[];
  input_to_state_ms_p99: number;
  bots_cpu_cores: number;
  servers: Process[];
}

export interface Capacity {
  players: number;
  is_lower_bound: boolean;
  trials: Trial[];
}

export interface Report {
  io: string;
  scenario: string;
  seconds: number;
  players: number;
  players_joined: number;
  viewers: number;
  disconnects: number;
  inputs_sent: number;
  inputs_applied: number;
  mispredictions: number;
  shots_hit_on_screen: number;
  shots_confirmed: number;
  players_in_view_median: number;
  down_bits_per_second_median: number;
  input_to_state_ms_p99: number;
  objectives_missed: string[];
  disconnect_reasons: Record<string, number>;
  login_failures: Record<string, number>;
  input_to_state_ms: Percentiles | null;
  login_ms: Percentiles | null;
  generator_lag_ms: Percentiles | null;
  generator_fell_behind: boolean;
  servers: Process[];
  generators: (Process & { bots: number; resident_bytes: number })[];
  capacity?: Capacity;
  timeline: Point[];
}
