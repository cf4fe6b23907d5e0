version: 1
description: Every neural cell of the paper's Tables 4 and 5; the cpu profile is scaled down
datasets: [geo, geo_question_split, geo_query_split, atis, atis_question_split]

# Nothing is searched, so every system has the same budget. A family's defaults are its published settings for GEO.
search: {trials: 0}
final: {seeds: 3}
training.eval_every: 10

former_profiles: {cpu: narrow}
profiles:
  gpu: {resources: {cpus: 2, gpu_memory: 10}, search.trials: 1}  # the trial finds the epoch to stop at without dev
  cpu: &scaled_down
    resources.gpus: 0
    per_dataset:
      atis: &one_seed {final.seeds: 1, training.eval_every: 3}
      atis_question_split: *one_seed
  narrow: *scaled_down  # for --variant transformer, at width 64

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
      atis: &seq2seq_atis
        model: {hidden: 200, embedding: 200, dropout: 0.4}
        training.max_epochs: 80
        profiles: {cpu: &short_rmsprop {training: {max_epochs: 24, decay_rate: 0.9}}}
      atis_question_split: *seq2seq_atis

  seq2tree:
    datasets: [geo, atis]
    model.family: seq2tree
    per_dataset:
      atis:
        model.dropout: 0.3
        training: {learning_rate: 0.007, max_epochs: 130}
        profiles: {cpu: *short_rmsprop}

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
        profiles: {cpu: {training: {learning_rate: 0.006, batch_size: 32, max_epochs: 18}}}

  asn_attention: {<<: *asn, model.supervised_attention: true}

  coarse_to_fine:
    model: {family: coarse_to_fine, min_word_count: 1}  # its authors' code keeps every word
    profiles:
      cpu: {model: {hidden: 150, embedding: 100}, training: {batch_size: 32}}
    per_dataset:
      atis: &coarse_to_fine_atis
        profiles:
          gpu: {model: {hidden: 250, embedding: 200}}
          cpu: *short_rmsprop
      atis_question_split: *coarse_to_fine_atis

  bi_gru:
    model.family: bi_gru
    per_dataset:
      atis: &bi_gru_atis {profiles: {cpu: {training.max_epochs: 24}}}
      atis_question_split: *bi_gru_atis

  transformer:  # the paper gives no batch size, warm-up or patience, so those are ours
    training: {warmup_steps: 1000, patience: 120}
    profiles:
      cpu:  # an eighth of the width, and a higher rate for the shorter schedule
        model.width: 128
        training: {learning_rate: 1e-3, warmup_steps: 300, bucket_batches: 1, max_epochs: 100}
      narrow:
        model: {width: 64, feed_forward_ratio: 2, dropout: 0.1}
        training: {learning_rate: 1.5e-3, warmup_steps: 300, bucket_batches: 1, max_epochs: 160}
    per_dataset:
      atis: &transformer_atis
        model.heads: 16
        profiles:
          cpu: {training.max_epochs: 24, training.eval_every: 6}
          narrow: {model.heads: 8, training.max_epochs: 36}
      atis_question_split: *transformer_atis
