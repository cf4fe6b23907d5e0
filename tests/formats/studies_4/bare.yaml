version: 4
datasets: [demo]
