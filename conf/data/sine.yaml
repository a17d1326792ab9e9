source: sine
window: 20
