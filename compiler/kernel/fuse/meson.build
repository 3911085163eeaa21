sources += files('anchors.c', 'attention.c', 'attention_gradient.c', 'causal.c', 'clusters.c', 'fuse.c', 'prepare.c', 'training.c')
