version: 4
description: Every cell of the paper's Tables 4 and 5; the cpu profile is scaled down
datasets: [geo, geo_question_split, geo_query_split, atis, atis_question_split]

# A family's defaults are its published settings for GEO. The profiles `cpu` and `gpu` add what was chosen on dev,
# which docs/baselines.md lists. `published` is the full size without it.
search: {trials: 0}
final: {seeds: 3}
training.eval_every: 10

profiles:
  published: &full_size
    description: The published settings at full size, with nothing tuned
    resources: {cpus: 2, gpu_memory: 10}
    search.trials: 1  # the trial finds the epoch to stop at
  gpu:
    <<: *full_size
    description: The published widths, but not the published settings, since most systems use ones that we chose on dev
  cpu:
    description: Scaled down for a CPU, and several systems use settings that we chose on dev
    resources.gpus: 0
    per_dataset:
      atis: &one_seed {final.seeds: 1, training.eval_every: 3}
      atis_question_split: *one_seed

variants:
  zc07: &symbolic
    datasets: [geo, atis]
    model.family: zc07
    metrics: [precision]
    per_dataset:
      atis: {final.seeds: 1, training: {max_epochs: 3, eval_every: 1}}

  tisp:
    <<: *symbolic
    model.family: tisp
    per_dataset:
      atis: {final.seeds: 1, training: {max_epochs: 4, eval_every: 1}}

  seq2seq:
    model.family: seq2seq
    per_dataset:
      geo_query_split:
        profiles:
          gpu: &lstm_reading {model: {dropout: 0.3, state_dropout: 0.8, token_dropout: 0.6, min_word_count: 1}}
          cpu: *lstm_reading
      atis: &seq2seq_atis
        model: {hidden: 200, embedding: 200, dropout: 0.4}
        training.max_epochs: 80
        profiles: {cpu: {training: {max_epochs: 24, decay_rate: 0.9}}}
      atis_question_split: *seq2seq_atis

  seq2tree:
    datasets: [geo, atis]
    model.family: seq2tree
    per_dataset:
      geo:
        profiles:
          gpu: {model: {cell_dropout: 0.3, state_dropout: 0.6, min_word_count: 1}}
          cpu:
            model: {cell_dropout: 0.3, state_dropout: 0.6, min_word_count: 1, embedding: 100}
            training: {decay: linear, max_epochs: 70, precision: bfloat16}
      atis:
        model.dropout: 0.3
        training: {learning_rate: 0.007, max_epochs: 130}
        profiles:
          gpu: {model: {sibling_feeding: true, state_dropout: 0.3}, decoding.beam_size: 5}
          cpu:
            model: {sibling_feeding: true, embedding: 100, min_word_count: 1}
            model.state_dropout: 0.7
            model.token_dropout: 0.4
            model.cell_dropout: 0.1
            training: {optimiser: muon, learning_rate: 0.012, weight_decay: 0.05, warmup_steps: 100, decay: linear}
            training.label_smoothing: 0.1
            training.batch_size: 64
            training.max_epochs: 28
            training.eval_every: 7
            decoding: {beam_size: 5, length_penalty: 1.0}

  asn: &asn
    datasets: [geo, atis]
    model.family: asn
    profiles:
      cpu:
        model.hidden: 128
        training: {learning_rate: 0.01, batch_size: 20, max_epochs: 60}
    per_dataset:
      atis:
        model.dropout: 0.3
        training.learning_rate: 0.001
        profiles:
          gpu: {model.sibling_feeding: true}
          cpu:
            model.sibling_feeding: true
            training: {learning_rate: 0.006, batch_size: 32, max_epochs: 32, eval_every: 8, precision: bfloat16}

  asn_attention: {<<: *asn, model.supervised_attention: true}

  coarse_to_fine:
    model: {family: coarse_to_fine, min_word_count: 1}  # its authors' code keeps every word
    profiles:
      gpu: {model: {parent_feeding: output, state_dropout: 0.5}}
      cpu:
        model: {hidden: 150, embedding: 100, parent_feeding: output, dropout: 0.4, state_dropout: 0.5}
        training: {optimiser: adamw, learning_rate: 0.01, decay: linear, batch_size: 20, max_epochs: 60}
        training.precision: bfloat16
    per_dataset:
      geo_question_split: &coarse_to_fine_raw
        profiles:
          gpu: &reading {model: {dropout: 0.3, state_dropout: 0.9, token_dropout: 0.7}}
          cpu: *reading
      geo_query_split: *coarse_to_fine_raw
      atis: &coarse_to_fine_atis
        profiles:
          published: &published_size {model: {hidden: 250, embedding: 200}}
          gpu: *published_size
          cpu:
            model: {dropout: 0.3, state_dropout: 0.8, token_dropout: 0.5}
            training: {learning_rate: 0.008, batch_size: 32, max_epochs: 40, eval_every: 8}
      atis_question_split: *coarse_to_fine_atis

  bi_gru:
    model.family: bi_gru
    per_dataset:
      geo_query_split:
        profiles:
          gpu: {model: &gru_reading {state_dropout: 0.9, token_dropout: 0.6, min_word_count: 1}}
          cpu: {model: *gru_reading, training.precision: bfloat16}
      atis: &bi_gru_atis {profiles: {cpu: {training.max_epochs: 24}}}
      atis_question_split: *bi_gru_atis

  transformer:  # the paper gives no feed-forward size, batch size, warm-up or patience, so those are ours
    model.family: transformer
    training: {warmup_steps: 1000, patience: 120}
    profiles:
      gpu:  # the published width and rate, for fewer epochs
        model.feed_forward_ratio: 2
        training.warmup_steps: 400
        training.max_epochs: 150
        training.eval_every: 50
        training.precision: bfloat16
        training.execution: graphed
        search.trials: 0
      cpu:  # a quarter of the width, and a higher rate to suit it
        model: {width: 256, feed_forward_ratio: 2}
        training: {learning_rate: 1e-3, warmup_steps: 400, max_epochs: 150, eval_every: 50}
    per_dataset:
      atis: &transformer_atis
        model.heads: 16
        profiles:
          gpu: {training: {batch_size: 128, max_epochs: 50, eval_every: 25}, decoding.length_penalty: 1.0}
          cpu: {training: {max_epochs: 40, eval_every: 20}, decoding.length_penalty: 1.0}
      atis_question_split: *transformer_atis
