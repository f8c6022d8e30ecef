# The ten classes of Fashion-MNIST (Xiao, Rasul and Vollgraf, 2017), grouped by how they are worn.
Clothing:
  Light top: [T-shirt, Shirt]
  Warm top: [Pullover, Coat]
  Long garment: [Trouser, Dress]
Accessory:
  Footwear: [Sandal, Sneaker, Ankle boot]
  Bag:
